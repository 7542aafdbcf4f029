"""The k-means estimators: parameters, validation and fitted attributes."""
