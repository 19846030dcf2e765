"""Random requests that cover every write command."""

from sketchd.engine.session import Session
from tests.support import Error

# In a template, $b is one of the keys b1 and b2, which start as that family's sketches, and $k is
# any key. The other words with a $ are in `word`.
WINDOW = "WINDOW 6 SLICES 4"
CREATORS = {
    "b": [
        "BF.RESERVE $b 0.01 $n",
        "BF.RESERVE $b 0.1 $n NONSCALING",
        "BF.RESERVE $b 0.01 200",
        "BF.RESERVE $b 0.01 200 HASH redis",
        f"BF.RESERVE $b 0.01 $n {WINDOW}",
    ],
    "c": [
        "CMS.INITBYDIM $c 6 2",
        "CMS.INITBYPROB $c 0.5 0.2 CELL_SIZE 1 CONSERVATIVE",
        "CMS.INITBYDIM $c 6 2 HASH redis",
        f"CMS.INITBYDIM $c 6 2 {WINDOW}",
    ],
    "f": ["CF.RESERVE $f $n", "CF.RESERVE $f 4 BUCKETSIZE 1 ERROR 0.001"],
    "d": ["CBF.RESERVE $d 0.1 $n"],
    "g": ["GUARD.BEGIN $g 0.01 $n", "GUARD.BEGIN $g 0.01 $n MAXLAG $ms"],
    "h": ["PFADD $h", f"PFRESERVE $h {WINDOW}"],
    "q": [
        "TDIGEST.CREATE $q COMPRESSION $n",
        f"TDIGEST.CREATE $q COMPRESSION $n {WINDOW}",
        "TDIGEST.CREATE $q ERROR 0.1",
        f"TDIGEST.CREATE $q ERROR 0.1 {WINDOW}",
    ],
    "s": ["THETA.RESERVE $s K 16", f"THETA.RESERVE $s K 16 {WINDOW}"],
    "t": [
        "TOPK.RESERVE $t 2 CANDIDATES 3 FILTER 4",
        "TOPK.RESERVE $t 2 CANDIDATES 3 FILTER 0",
        f"TOPK.RESERVE $t 2 CANDIDATES 3 FILTER 4 {WINDOW}",
    ],
}
TEMPLATES = [
    *[template for templates in CREATORS.values() for template in templates],
    *("BF.ADD $b $i", "BF.MADD $k $items", "BF.INSERT $k CAPACITY $n EXPANSION 1 ITEMS $items"),
    *("BF.MERGE $b 2 $b $b", "BF.MERGE $b 1 $b"),
    *("CF.ADD $f $i", "CF.ADDNX $f $i", "CF.INSERT $f ITEMS $items", "CF.DEL $f $i"),
    *("CF.INSERTNX $k CAPACITY $n ITEMS $items", "CF.COMPACT $f"),
    *("BF.LOADCHUNK $b $chunk", "CF.LOADCHUNK $f $chunk", "SKETCH.LOADCHUNK $k $chunk"),
    *("CBF.ADD $d $i", "CBF.MADD $d $items", "CBF.DEL $d $i"),
    *("CMS.INCRBY $c $i $n $i $signed", "CMS.MERGE $c 2 $c $c WEIGHTS $n $signed"),
    *("TOPK.ADD $t $items", "TOPK.INCRBY $t $i $n", "TOPK.MERGE $t 2 $t $t"),
    *("PFADD $h $items", "PFMERGE $h $h $k"),
    *("TDIGEST.ADD $q $items", "TDIGEST.MERGE $q 2 $q $q", "TDIGEST.RESET $q"),
    "TDIGEST.ADD $q $reals",
    *("THETA.ADD $s $items", "WINDOW.AT $s $when THETA.ADD $items", "THETA.IMPORT $s $export"),
    *("THETA.STORE $s UNION 2 $s $s", "THETA.STORE $s DIFF 2 $s $s"),
    *("WINDOW.AT $b $when BF.MADD $items", "WINDOW.AT $c $when CMS.INCRBY $i $n"),
    *("WINDOW.AT $t $when TOPK.ADD $items", "WINDOW.AT $h $when PFADD $items"),
    *("WINDOW.AT $q $when TDIGEST.ADD $reals", "CMS.THROTTLE $c $i $n", "SKETCH.ENSURE $k $k"),
    *("GUARD.ADD $g $items", "GUARD.LOAD $g $token $items", "BF.MADD $g $items"),
    *("GUARD.COMMIT $g $token", "GUARD.ABORT $g $token", "GUARD.CONFIRM $g $token $i"),
    *("SET $k $i PX $ms", "SET $k $i NX", "SET $k $i KEEPTTL", "SKETCH.RESET $k"),
    *("SETEX $k $n $i", "PSETEX $k $ms $i", "SETNX $k $i", "MSET $k $i $k $i", "GETDEL $k"),
    *("GETEX $k PX $ms", "GETEX $k PERSIST", "INCR $k", "DECR $k", "INCRBY $k $n", "DECRBY $k $n"),
    *("DEL $k", "UNLINK $k", "RENAME $k $k", "RENAMENX $k $k", "COPY $k $k DB 1 REPLACE"),
    *(
        "EXPIRE $k $signed",
        "PEXPIRE $k $ms",
        "EXPIREAT $k $at",
        "PEXPIREAT $k $at000",
        "PERSIST $k",
    ),
    *("RESTORE $k $ms $dump REPLACE", "FLUSHDB", "FLUSHALL", "SELECT $db"),
]
READS = [
    *("BF.MEXISTS $k $items", "CBF.COUNT $k $i", "CMS.BOUNDS $k $items", "GUARD.CHECK $k $items"),
    *(
        "PFCOUNT $k",
        "CF.COUNT $k $i",
        "TDIGEST.QUANTILE $k 0.5",
        "TOPK.LIST $k WITHCOUNT",
        "SKETCH.INFO $k",
        "GET $k",
    ),
    *("BF.INFO $k", "CF.INFO $k", "PFBOUNDS $k $h", "TDIGEST.INFO $k"),
    *("TOPK.BOUNDS $k $items", "TOPK.HOT $k 0.3", "TOPK.QUERY $k $items", "TOPK.COUNT $k $items"),
    *("TDIGEST.CDF $k $reals", "TDIGEST.RANK $k $reals", "TDIGEST.BYREVRANK $k $items"),
    *("TDIGEST.TRIMMED_MEAN $k 0.1 0.7", "TDIGEST.MIN $k"),
    *("THETA.COUNT $k", "THETA.EXPORT $k", "WINDOW.LAST $s 2 THETA.COUNT"),
    *("WINDOW.LAST $t 2 TOPK.LIST WITHCOUNT", "WINDOW.LAST $q 2 TDIGEST.QUANTILE 0.5"),
    *("WINDOW.EACH $k SKETCH.INFO", "WINDOW.EACH $h PFCOUNT", "WINDOW.EACH $b BF.MEXISTS $items"),
]
KEYS = [f"{family}{number}" for family in CREATORS for number in (1, 2)]


class Traffic:
    def __init__(self, driver):
        self.driver = driver
        self.tokens = {}
        self.chunks = {}  # by key: what remains of a dump that is being loaded there

    def word(self, word, random, earlier):
        """A list of words for one of the template's."""
        match word:
            case "$items":
                return [random.randrange(60) for _ in range(random.choice([1, 3, 40]))]
            case "$reals":
                odd = [0.0, -0.0, 5e-324, 1.7e308, -1.7e308]
                return [random.choice([*odd, *[random.uniform(-9, 9)] * 20]) for _ in range(30)]
            case "$i" | "$n" | "$ms" | "$signed" | "$db":
                choices = {"$i": range(60), "$n": range(4, 20), "$ms": range(1, 9000)}
                return [random.choice({**choices, "$signed": range(-3, 9), "$db": [0, 0, 1]}[word])]
            case "$at" | "$at000":
                return [f"{self.driver.now // 1000 + random.randrange(-1, 9)}{word[3:]}"]
            case "$when":
                return [self.driver.now - random.randrange(-2000, 8000)]
            case "$token":
                return [self.tokens.get(earlier[1], "none")]
            case "$dump":
                return [self.read("DUMP", random.choice(KEYS)) or b""]
            case "$export":
                return [self.read("THETA.EXPORT", "s" + random.choice("12")) or b""]
            case "$chunk":
                return self.next_chunk(*earlier, random)
            case "$k":
                return [random.choice(KEYS)]
        return [f"{word[1]}{random.choice('12')}" if word.startswith("$") else word]

    def next_chunk(self, command, key, random):
        """With none left, dump a key of the family, and make way for its header."""
        if not self.chunks.get(key):
            scan, source = command.replace("LOADCHUNK", "SCANDUMP"), key[0] + random.choice("12")
            chunks = self.chunks[key] = []
            cursor = 0
            while isinstance(pair := self.read(scan, source, cursor), list) and (cursor := pair[0]):
                chunks.append(pair)
            if not chunks:
                return [1, b""]
            self.read("DEL", key)
        return self.chunks[key].pop(0)

    def read(self, *words):
        """Outside any transaction that is being queued."""
        queuing, self.driver.session = self.driver.session, Session(self.driver.engine)
        reply = self.driver(*words)
        self.driver.session = queuing
        return reply

    def send(self, template, random):
        words = []
        for word in template.split():
            words += self.word(word, random, words)
        reply = self.driver(*words)
        if words[0] == "GUARD.BEGIN" and not isinstance(reply, Error):
            self.tokens[words[1]] = reply
        return reply
