"""The building model: degrees of freedom, the sensor map and storey laws."""
