"""How often the guess of the assay and of the kind of observation is right. Writes quality.md."""

import anndata as ad
import numpy as np
import pandas as pd
from common import QUICK, data_file, publish, share, table

from omica._assay.inputs import slots_to_fit
from omica._assay.look import Look, peek
from omica._assay.modality import Wishes, recognise
from omica._assay.own import own_features
from omica._matrix import take_genes
from omica._workers import Workers

#: The true assay and kind of observation of each dataset, model-labelled from its study's description.
TRUTH = {
    ("counts", "cells"): "eccite_pbmc gbm_panobinostat her2st_breast interneurons_two_studies kang_ifnb "
    "mesc_culture_batches mixology onek1k papalexi_eccite_crispr pbmc3k pbmc_3chemistries st_olfactory_bulb "
    "starmap_mpfc zheng_sorted_pbmc",
    ("counts", "samples"): "airway cerebellum_flu_counts crc_tcga_counts yeast_snf2_48reps",
    ("linear", "cells"): "merfish_preoptic",
    ("linear", "samples"): "crc_nanostring somascan_plasma",
    ("log", "cells"): "buettner_cell_cycle puram_hnscc_tme scicar_a549_dex_rna",
    ("log", "samples"): "bladder brca348_mirna crc_gse17538_array expo_breast lreuteri_imodulons "
    "saci_imodulons sacurine_metabolites seven_tissues_array shenorr_mixtures skcm yellow_fever_vaccine",
    ("scaled", "samples"): "brca348_expression nki_breast precise_ecoli salmonella_d23580_imodulons",
    ("betas", "samples"): "brain_methylation27k brca348_methylation cll_drugs ra_blood_450k",
    ("intensities", "samples"): "bxd_liver_dia lens_tmt mtbls79 tb_serum_tmt ubilength",
    ("compositions", "samples"): "zeller_crc_microbiome",
    ("peaks", "cells"): "schep_scatac",
    ("antibodies", "cells"): "kotliarov_adt87",
    ("cytometry", "cells"): "covid_cd8_flow",
}
#: These are all fitted as they are, so one is as right as another.
AS_THEY_ARE = {"log", "scaled", "betas"}
#: A seed that development did not use.
SEED = 1 if QUICK else 3001
DRAWS = 5 if QUICK else 20
FEWEST_GENES, FEWEST_OBSERVATIONS = 50, 6


def outcome(adata, assay, observations):
    slot = slots_to_fit(adata, None, False)[0]
    own = own_features(slot.var)[0]
    try:
        found, kind = recognise(slot, own, Look(take_genes(peek(slot.values, Workers()), own)), Wishes())
    except ValueError:
        return "refused"
    if found.name != assay and not {found.name, assay} <= AS_THEY_ARE:
        return f"taken for {found.name}"
    if kind == "unclear":
        return "asked"
    return "right" if kind == observations else f"taken for {kind}"


def some(rng, count, fewest):
    """Sorted positions. Their number is uniform on a log scale, so small subsets are common."""
    size = np.exp(rng.uniform(np.log(min(fewest, count / 2)), np.log(count)))
    return np.sort(rng.permutation(count)[: round(size)])


def changes(adata, assay, rng):
    yield "whole", adata
    for _ in range(DRAWS):
        yield "some genes", adata[:, some(rng, adata.n_vars, FEWEST_GENES)].copy()
        yield "some observations", adata[some(rng, adata.n_obs, FEWEST_OBSERVATIONS)].copy()
    factors = {"log": [np.log(2), 1 / np.log(2), np.log10(2)], "betas": [100]}
    for factor in factors.get(assay, [1000, 0.001, 7.3]):
        yield "other units", ad.AnnData(adata.X.astype("f4") * factor, adata.obs, adata.var, obsm=adata.obsm)


def outcomes():
    rng = np.random.default_rng(SEED)
    for (assay, observations), names in TRUTH.items():
        for name in names.split():
            for change, adata in changes(ad.read_h5ad(data_file(f"{name}.h5ad")), assay, rng):
                yield name, change, adata.shape, outcome(adata, assay, observations)


def summary(found):
    for change, own in [*found.groupby("change", sort=False), ("**all**", found)]:
        result = own["outcome"]
        kinds = result == "right", result == "refused", result == "asked", result.str.startswith("taken")
        yield [change, *map(share, kinds)]


if __name__ == "__main__":
    found = pd.DataFrame(outcomes(), columns=["data", "change", "shape", "outcome"])
    others = found[found["outcome"] != "right"]
    print(others.groupby(["outcome", "data", "change"])["shape"].agg(list).to_string())
    header = ["Input", "Right", "Refused", "A test asks", "Wrong"]
    publish("quality.md", "assays", table(header, summary(found)))
