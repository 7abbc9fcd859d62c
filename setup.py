"""pyproject.toml describes the package. This only puts startup/ in an editable install as well."""

from setuptools import Distribution, setup


class WithData(Distribution):
    has_data = Distribution.has_data_files  # the name by which an editable build asks


setup(distclass=WithData)
