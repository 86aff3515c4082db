"""A real Ray cluster of a head and two worker nodes, which never looks beyond loopback."""

import secrets
import tempfile
from contextlib import contextmanager

import pytest


@contextmanager
def local_cluster():
    """Yields Ray's `Cluster`. The head has no CPU for actors, and each worker node has one."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: bind loopback only
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray writes one into ~/.ray
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_worker_niceness", "0")  # or any other work on the machine starves them
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before it was confined."
        # This process asks cloud metadata addresses where it runs, even with reporting off.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        quiet = {"node_ip_address": "127.0.0.1", "include_log_monitor": False}
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, **quiet)
            for _ in range(2):
                cluster.add_node(num_cpus=1, **quiet)
            yield cluster
        finally:
            cluster.shutdown()
