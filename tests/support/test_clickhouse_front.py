import clickhouse_connect


def test_a_column_may_be_named_values(clickhouse_url):
    client = clickhouse_connect.get_client(dsn=clickhouse_url)
    client.command("CREATE TABLE named_values (`values` String) ENGINE = Memory")
    client.insert("named_values", [["native"]], ["values"])
    client.command("INSERT INTO named_values (values) VALUES ('a FORMAT CSV')")
    rows = client.query("SELECT * FROM named_values ORDER BY 1").result_rows
    client.command("DROP TABLE named_values")
    assert rows == [("a FORMAT CSV",), ("native",)]
