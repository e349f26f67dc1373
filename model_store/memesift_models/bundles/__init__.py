"""Read and write bundles: a manifest, trained weights and a model card."""
