"""`get.methods`."""

from __future__ import annotations

from importlib.metadata import version

from anndata import AnnData

from .._stored import DEFAULT_KEY, Result
from ._methods_of_fit import fit_sentences, module_rule, usage_sentences
from ._methods_of_tests import sentences_on_tests
from ._wording import joined, naming_sentences

#: Each work as the text cites it, and in full.
_WORKS = {
    "Hyvärinen 1999": "Hyvärinen A (1999). Fast and robust fixed-point algorithms for independent component "
    "analysis. IEEE Transactions on Neural Networks 10:626–634.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B "
    "57:289–300.",
    "Cox 1972": "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society "
    "B 34:187–220.",
    "Eden et al. 2007": "Eden E, Lipson D, Yogev S, Yakhini Z (2007). Discovering motifs in ranked lists of "
    "DNA sequences. PLoS Computational Biology 3:e39.",
    "Smyth 2004": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential "
    "expression in microarray experiments. Statistical Applications in Genetics and Molecular Biology 3:3.",
    "Sastry et al. 2019": "Sastry AV et al. (2019). The Escherichia coli transcriptome mostly consists of "
    "independently regulated modules. Nature Communications 10:5536.",
}


def methods(adata: AnnData, *, key: str = DEFAULT_KEY) -> str:
    """A methods paragraph for a paper, written from what is stored with the result.

    It covers the preparation, the genes, the automatic choices, each stored test with its background and
    cut-off, and the versions. Steps outside omica, and the source of the gene sets, are yours to cite.

    Returns
    -------
    The paragraph, an empty line, and the works that it cites, one on each line.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> text = omica.get.methods(adata)
    """
    result = Result(adata, key)
    result.check_one_fit()
    rule = module_rule(result, result.model.module_method, result.model.module_threshold)
    libraries = joined(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "anndata"))
    sentences = [
        *fit_sentences(result),
        *naming_sentences(result),
        f"The module of a component was {rule}.",
        *usage_sentences(result),
        *sentences_on_tests(result),
        f"The results were read with {libraries}.",
    ]
    paragraph = " ".join(sentences)
    works = [work for cited, work in _WORKS.items() if cited in paragraph]
    return "\n".join([paragraph, "", *works])
