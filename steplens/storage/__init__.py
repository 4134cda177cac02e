"""All of the SQL: migrations, the writer and the queries."""
