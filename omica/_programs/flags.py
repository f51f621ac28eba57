"""Programs that are led by genes of a well-known kind, in human or mouse. The lists are model-labelled."""

from __future__ import annotations

import functools
import re

import numpy as np

from .._files.gene_names import SYMBOL_COLUMN
from .feature_names import parts_of_name
from .gene_scores import GeneScores
from .model import Programs
from .select import gene_names

#: Patterns for whole symbols in upper case, parted by spaces.
_KINDS = {
    "mitochondrial": r"MT-\w+",
    "ribosomal": r"RP[LS]\d+[AX]? RPLP[012] RPSA",
    "spike-in": r"ERCC-\d+ SIRV\d+",
    "haemoglobin": r"HB[ABDEGMZ]\d? HB[AB]-\w+ ALAS2 AHSP",
    "sex": "XIST TSIX RPS4Y[12] DDX3Y EIF1AY KDM5D UTY USP9Y ZFY EIF2S3Y NLGN4Y TXLNGY PRKY",
    "cell cycle": r"MKI67 TOP2A CDK1 CDC20 CDC6 CCN[AB][12] UBE2C BIRC5 CENP[AEFM] NUSAP1 TPX2 AURK[AB] PLK1 "
    r"PCNA MCM[2-7] TYMS RRM2 TK1 PCLAF KIAA0101 STMN1 PTTG1 CKS(1B|2) ASPM BUB1B? KIF(11|23|2C) CDCA[3578]",
    "stress": r"FOSB? JUN[BD]? EGR1 ATF3 IER[23] DUSP1 ZFP36 NR4A1 SOCS3 HSPA1[AB] HSPA6 HSPB1 HSPH1 "
    "DNAJ[AB]1 HSP90AA1 BAG3 PPP1R15A",
    "interferon": r"ISG(15|20) IFIT[1235] IFITM[13] IFI(6|27|35|44L?) MX[12] OAS(\d[A-H]?|L\d?) RSAD2 "
    "IRF7 STAT1 CXCL1[01] GBP[1245] LY6E XAF1 USP18 BST2 CMPK2",
}
_PATTERN = re.compile(
    "|".join(f"(?P<kind{at}>{genes.replace(' ', '|')})" for at, genes in enumerate(_KINDS.values()))
)
#: A kind leads a program if it has this share of the squared scores of this many top genes.
_LEADS, _TOP = 1 / 3, 20


@functools.lru_cache(maxsize=100_000)
def _kind_of(name: str) -> str | None:
    for part in parts_of_name(name.upper()):
        match = _PATTERN.fullmatch(part)
        if match:
            return list(_KINDS)[int(str(match.lastgroup).removeprefix("kind"))]
    return None


def flags_of(programs: Programs, components: np.ndarray) -> list[str]:
    """For the components at these positions: the kinds that lead each, parted by commas."""
    if not programs.genes.estimated.any():
        return [""] * len(components)
    genes = GeneScores(programs)
    columns = [name for name in programs.var if SYMBOL_COLUMN.fullmatch(str(name))]
    spellings = [gene_names(programs.var, name).to_numpy()[genes.genes] for name in (None, *columns)]
    flags = []
    for component in components:
        squares = np.nan_to_num(genes.ranking(component)) ** 2
        top = np.argpartition(-squares, min(_TOP, len(squares)) - 1)[:_TOP]
        shares = dict.fromkeys(_KINDS, 0.0)
        for gene in top:
            for kind in {_kind_of(names[gene]) for names in spellings} - {None}:
                shares[str(kind)] += squares[gene] / max(squares[top].sum(), 1e-300)
        flags.append(", ".join(kind for kind, share in shares.items() if share >= _LEADS))
    return flags
