"""Output to CSV, TSV, Parquet and dataframes."""
