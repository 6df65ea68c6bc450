"""Real daemons, doing real work, stay clean. tests/verdicts/cases has the JVM."""

import pytest

from tests.support import facts

PACKAGES = "nginx-light, redis-server, postgresql, openssh-server, docker-registry, python3, curl"
# Python runs a handler only between two steps of its main thread. A signal that comes just before
# a long wait, or to another thread, would wait for its end, which is a true hang. So the sleeps are
# short, and the pool's workers, which wait for a lock, are forked before there is a handler.
POOL = """
import multiprocessing, signal, sys, time
sleeper = multiprocessing.Process(target=time.sleep, args=[99])
sleeper.start()
sleeper.kill()
with multiprocessing.Pool(2) as pool:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print("up", pool.map(abs, range(9)), flush=True)
    while True:
        time.sleep(0.1)
"""
REGISTRY = "version: 0.1\nstorage: {filesystem: {rootdirectory: store}}\nhttp: {addr: ':5000'}\n"
SSH = "ssh -tt -o StrictHostKeyChecking=no -i /root/.ssh/id_ed25519 localhost 'sleep 9 & true'"
BUGS = {
    "nginx": """
        services:
          s:
            start: nginx
            pidfile: /run/nginx.pid
            ready: curl -sf localhost
            stop: nginx -s quit
            logs: [/var/log/nginx/*.log]
        loop:
          - start: s
          - signal: {service: s, name: SIGHUP}
          - mv /var/log/nginx/access.log /tmp; nginx -s reopen
          - curl -sf localhost
          - stop: s
    """,
    "redis": """
        services:
          s:
            run: redis-server --syslog-enabled yes
            ready: redis-cli ping
            stop: redis-cli shutdown
        loop: [start: s, redis-cli set a 1, redis-cli bgsave, restart: s]
    """,
    "postgresql": """
        user: postgres
        env: {PATH: '/usr/lib/postgresql/15/bin:$PATH', PGDATA: $CRASHLOOP_DIR/data}
        setup: [initdb -N]
        services:
          s: {start: pg_ctl -l l start, pidfile: data/postmaster.pid, stop: pg_ctl stop, logs: l}
        loop: [start: s, psql -c 'create table t (a int)' -c 'truncate t', pg_ctl reload, stop: s]
    """,
    "sshd": f"""
        setup:
          - mkdir -p /run/sshd; ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
          - cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
        services: {{s: {{run: /usr/sbin/sshd -D, ready: ssh-keyscan -t ed25519 localhost}}}}
        loop: [start: s, "{SSH}", signal: {{service: s, name: SIGHUP}}, wait: 0.1, stop: s]
    """,
    "go": """
        services:
          s: {run: docker-registry serve registry.yml, ready: 'curl -sf localhost:5000/v2/'}
        loop: [start: s, stop: s]
    """,
    "python": """
        services: {s: {run: python3 pool.py, ready: {log: ^up}}}
        loop: [start: s, stop: s]
    """,
}


def text_of(name):
    return f"{BUGS[name]}    deb: [{PACKAGES}]\n        fail_on: [PANIC]"


@pytest.mark.parametrize("name", BUGS)
def test_it_is_clean(container, name):
    (container.bug / "pool.py").write_text(POOL)
    (container.bug / "registry.yml").write_text(REGISTRY)
    cell = container.clean(text_of(name), platforms="debian12", cycles=5)
    assert facts(cell, "uncounted", "warnings") == (0, [])


@pytest.mark.long
@pytest.mark.parametrize("name", ["nginx", "redis", "postgresql", "go", "python"])
def test_it_is_clean_under_holds_at_its_sites(container, name):
    (container.bug / "pool.py").write_text(POOL)
    (container.bug / "registry.yml").write_text(REGISTRY)
    text = f"{text_of(name)}\n        condition: {{sweep: true}}"
    cell = container.clean(text, platforms="debian12", cycles=5, amplify=True, budget=900)
    (rate,) = (each for each in cell["rates"] if each["pin"].get("sweep") and not each["search"])
    assert rate["cycles"] == 5
