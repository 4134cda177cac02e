<!-- For config.d of a ClickHouse server. By default its logs about itself never expire, and soon outgrow the data. -->
<clickhouse>
    <logger>
        <level>warning</level>
        <size>50M</size>
        <count>3</count>
    </logger>

    <!-- These grow even when the server is idle, or hold the text of queries, which deleting a session would not reach. -->
    <asynchronous_metric_log remove="1"/>
    <metric_log remove="1"/>
    <opentelemetry_span_log remove="1"/>
    <processors_profile_log remove="1"/>
    <query_log remove="1"/>
    <query_metric_log remove="1"/>
    <query_thread_log remove="1"/>
    <text_log remove="1"/>
    <trace_log remove="1"/>

    <!-- All others expire. -->
    <system_tables>
        <ttl>event_date + INTERVAL 3 DAY DELETE</ttl>
    </system_tables>
</clickhouse>
