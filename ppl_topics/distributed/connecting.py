"""Joins processes into one JAX runtime."""

import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from jax.extend.backend import register_backend_factory

from ppl_topics.distributed.hosts import exchange
from ppl_topics.distributed.placement import EVERYWHERE, on_every_device
from ppl_topics.errors import InputError, whole_number
from ppl_topics.ops.sharding import total


def connect(
    coordinator: str | None = None,
    hosts: int | None = None,
    host: int | None = None,
    *,
    timeout: int = 300,
) -> None:
    """Wait for the other hosts. Call it once on each, before anything else computes with JAX.

    Under SLURM's `srun`, leave out the first three arguments.

    Args:
        coordinator: The address of host 0 and a free port on it, as in "10.0.0.1:7100".
        hosts: The number of processes. Several may share a machine.
        host: This one's number, from 0.
        timeout: Seconds to wait for the others to start.

    Returns:
        Nothing. After it, `pt.distributed.fit` uses every host's devices.

    Example:
        >>> pt.distributed.connect("10.0.0.1:7100", hosts=8, host=int(sys.argv[1]))
    """
    timeout, given = whole_number("timeout", timeout), (coordinator, hosts, host)
    if given == (None, None, None) and "SLURM_STEP_NODELIST" in os.environ:
        _initialize(cluster_detection_method="slurm", initialization_timeout=timeout)
    elif coordinator is None or hosts is None or host is None:
        raise InputError("Give all of coordinator, hosts and host, or none of them under srun.")
    else:
        _connect_by_hand(coordinator, whole_number("hosts", hosts), host, timeout)
    meet()


def meet() -> None:
    """Open the connections now, since Gloo waits only 30 s for a host that is still compiling."""
    if jax.process_count() == 1:
        return
    if jax.default_backend() == "cpu":
        # Only host 0 finds its programs in the cache, and their sums never meet the other hosts'.
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()
    with _stdout_to_stderr():
        exchange(None)
        jax.block_until_ready(on_every_device(total, EVERYWHERE, EVERYWHERE)(np.float32(0)))


def _connect_by_hand(coordinator: str, hosts: int, host: int, timeout: int) -> None:
    if whole_number("host", host, minimum=0) >= hosts:
        raise InputError(f"With {hosts} hosts, host must be from 0 to {hosts - 1}, not {host}.")
    own_address = _address_towards(coordinator, listening=host == 0)
    _initialize(
        coordinator_address=coordinator,
        coordinator_bind_address=coordinator,  # by default it would listen on every network
        num_processes=hosts,
        process_id=int(host),
        cluster_detection_method="deactivate",
        initialization_timeout=timeout,
    )
    _sum_through(own_address)


def _initialize(**arguments: object) -> None:
    # That service swallows SIGTERM, so that neither `kill` nor a scheduler could end the run.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**arguments)  # type: ignore[arg-type]
    except RuntimeError as error:
        if not re.search("before any JAX|only be called once", str(error)):
            raise
        raise InputError(
            "JAX is already running in this process: call connect once, before anything else."
        ) from error


def _address_towards(coordinator: str, *, listening: bool) -> str:
    """This machine's address on the network that leads to the coordinator."""
    parts = re.fullmatch(r"(?:\[(.+)\]|([^:\s]+)):([0-9]{1,5})", str(coordinator))
    if parts is None or not 0 < int(parts[3]) < 2**16:
        raise InputError(
            f"coordinator must be an address and a port, as in 10.0.0.1:7100, not {coordinator!r}."
        )
    try:
        family, *_, address = socket.getaddrinfo(parts[1] or parts[2], int(parts[3]))[0]
        if listening:
            socket.create_server(address, family=family).close()  # JAX would crash instead
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(address)  # chooses a route, and sends nothing
            return probe.getsockname()[0]
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot use the coordinator {coordinator} ({error}): give an address of host 0, and "
            "a port that is free there."
        ) from error


def _sum_through(address: str) -> None:
    """Have the CPUs' sums travel by this address.

    JAX uses whatever the machine's name resolves to, which is often a loopback address on a cluster
    and a public one on a laptop. It has no public setting for this.
    """
    if jax.config.jax_cpu_collectives_implementation != "gloo":
        return
    try:
        from jax._src import distributed, xla_bridge
        from jax._src.lib import _jax

        client = distributed.global_state.client
        assert client is not None
        collectives = _jax.make_gloo_tcp_collectives(client, hostname=address)
        factory = partial(xla_bridge.make_cpu_client, collectives)
    except (ImportError, AttributeError, TypeError) as error:
        # Nothing is authenticated, so never listen on an address that the user did not choose.
        raise InputError(
            f"JAX {jax.__version__} cannot be told to connect the hosts through {address} "
            f"({type(error).__name__}: {error}), and might listen on a public address. "
            "Upgrade ppl-topics, or install the JAX of its requirements.lock."
        ) from error
    register_backend_factory("cpu", factory, priority=0, fail_quietly=False)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Gloo announces its connections on standard output, which is for results."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
