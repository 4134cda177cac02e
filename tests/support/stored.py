"""What a server's tables hold."""

from compression import zstd

from tests.support.server import bearer
from tests.support.waiting import until


def everything_in(server, key=None):
    """The bytes of every row of every table, replaced and hidden ones included."""
    return zstd.decompress(server.http.get("/v1/backup", headers=bearer(key)).raise_for_status().content)


def erased(client, response):
    """Waits until the deletion that was answered with `response` is done."""
    path = f"/v1/deletions/{response.json()['id']}"
    until(lambda: client.request("GET", path).json()["state"] == "done")
    return response.json()
