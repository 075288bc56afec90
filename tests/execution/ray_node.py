"""One node of a test cluster on loopback. It prints the cluster's address, and lives until its
standard input closes. Arguments: its Ray settings as JSON, its CPUs, its GPUs, the head's address.
"""

import json
import sys

from permbench.execution.local_ray import OBJECT_STORE_BYTES, import_private_ray

environment, cpus, gpus, *head = sys.argv[1:]
ray = import_private_ray(json.loads(environment))
parameters = ray._private.parameter.RayParams(
    num_cpus=int(cpus),
    num_gpus=int(gpus),
    gcs_address=head[0] if head else None,
    object_store_memory=OBJECT_STORE_BYTES,
    include_dashboard=False,
    min_worker_port=0,
    max_worker_port=0,
    node_manager_port=0,
    dashboard_agent_listen_port=0,
    temp_dir=json.loads(environment)["RAY_TMPDIR"],
)
node = ray._private.node.Node(parameters, head=not head, shutdown_at_exit=True, spawn_reaper=True)
print(f"ready {node.gcs_address}", flush=True)
sys.stdin.read()
