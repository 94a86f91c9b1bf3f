"""A real cluster on loopback."""

from .contents import Key, contents_of
from .resp import ReplyError
from .servers import wait_until

RANGES = [range(0, 5461), range(5461, 10923), range(10923, 16384)]


class Cluster:
    def __init__(self, start, name="redis-7.0", replicas=False, **options):
        # Nodes gossip at half of this.
        options.setdefault("cluster_node_timeout", 3000)
        self.name = name
        self.nodes = [start(name, cluster_enabled="yes", **options) for _ in range(6 if replicas else 3)]
        self.masters, self.replicas = self.nodes[:3], self.nodes[3:]
        self.uri = f"redis-cluster://{self.nodes[0].address}"
        self.ids = {node: node("CLUSTER", "MYID").decode() for node in self.nodes}
        for epoch, node in enumerate(self.nodes, 1):
            node("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for master, slots in zip(self.masters, RANGES):
            master("CLUSTER", "ADDSLOTS", *slots)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node("CLUSTER", "MEET", "127.0.0.1", other.port)
        wait_until(lambda: all(self._knows_all(node) for node in self.nodes))
        for master, replica in zip(self.masters, self.replicas):
            replica("CLUSTER", "REPLICATE", self.ids[master])
        wait_until(lambda: all(replica.info("master_link_status") == "up" for replica in self.replicas))
        wait_until(lambda: self.nodes[0]("CLUSTER", "NODES").count(b"slave") == len(self.replicas))

    def _knows_all(self, node):
        listed = node("CLUSTER", "NODES").decode()
        return b"cluster_state:ok" in node("CLUSTER", "INFO") and all(
            id in listed for id in self.ids.values()
        )

    def fill(self, count=600):
        """Returns what it then holds."""
        commands = [["SET", f"key:{n}", n] for n in range(count)]
        for master in self.masters:
            for reply in master.pipeline(commands, check=False):
                assert not isinstance(reply, ReplyError) or str(reply).startswith("MOVED")
        return {(0, b"key:%d" % n): Key("string", b"%d" % n) for n in range(count)}

    def begin_move(self, slot, source, target):
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[source])
        source("CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[target])
        while keys := source("CLUSTER", "GETKEYSINSLOT", slot, 1000):
            source("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)

    def finish_move(self, slot, target):
        for node in [target, *self.masters]:
            node("CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])

    def owner(self, slot):
        """Waits until the masters agree on it."""

        def agreed_port():
            views = [node("CLUSTER", "SLOTS") for node in self.masters]
            ports = {owner[1] for view in views for first, last, owner, *_ in view if first <= slot <= last}
            return len(ports) == 1 and ports.pop()

        port = wait_until(agreed_port)
        return next(node for node in self.nodes if node.port == port)

    def move(self, slot, target):
        if (source := self.owner(slot)) is not target:
            self.begin_move(slot, source, target)
            self.finish_move(slot, target)
            # An epoch that not all have heard of could lose the slot to the next move.
            wait_until(lambda: len({self._epoch(node) for node in self.masters}) == 1)

    def _epoch(self, node):
        return node("CLUSTER", "INFO").split(b"cluster_current_epoch:")[1].split()[0]

    def __call__(self, *command):
        """Runs a command on whichever master takes it."""
        for master in self.masters:
            reply = master.pipeline([command], check=False)[0]
            if not isinstance(reply, ReplyError):
                return reply
        raise reply

    def size(self):
        return sum(master("DBSIZE") for master in self.masters)

    def contents(self):
        return {name: key for master in self.masters for name, key in contents_of(master, dbs=[0]).items()}

    def fail_over(self, index):
        """Kills a master, and has its replica take over at once."""
        self.masters[index].crash()
        self.masters[index] = self.replicas[index]
        self.masters[index]("CLUSTER", "FAILOVER", "TAKEOVER")
