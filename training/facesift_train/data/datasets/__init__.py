"""Datasets in the layouts that they are downloaded in. Everywhere here, 1 is fake."""
