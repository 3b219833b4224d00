"""The live state of one structure. Samples and results go in; work and alerts come out."""
