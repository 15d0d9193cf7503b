"""Typed readers of the data in resources/."""
