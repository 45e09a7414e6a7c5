"""Runs a libtorrent DHT node on port 6881 of each address given, and prints "ready" once they know each other."""
import sys
import time

import libtorrent

PORT = 6881
addresses = sys.argv[1:]
# The nodes share a subnet and have random IDs, which libtorrent distrusts. Its limits on clients stay as they are.
relaxed = ["enable_lsd", "enable_upnp", "enable_natpmp", "dht_restrict_routing_ips", "dht_restrict_search_ips",
           "dht_ignore_dark_internet", "dht_prefer_verified_node_ids"]
nodes = [libtorrent.session({"listen_interfaces": f"{address}:{PORT}", "dht_bootstrap_nodes": "", **dict.fromkeys(relaxed, False)})
         for address in addresses]


def known(node):
    node.post_dht_stats()
    while node.wait_for_alert(1000):
        for alert in node.pop_alerts():
            if isinstance(alert, libtorrent.dht_stats_alert):
                return sum(bucket["num_nodes"] for bucket in alert.routing_table)
    return 0


while lonely := [node for node in nodes if known(node) < 8]:
    for node in lonely:
        for address in addresses:
            node.add_dht_node((address, PORT))
    time.sleep(1)
print("ready", flush=True)
sys.stdin.read()
