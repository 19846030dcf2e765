"""What is sent, and which shared commands are left out.

A word with a $ is replaced by one of its CHOICES, which may be several words or none. $b is a key
that is meant for a Bloom filter, and so on through CREATORS; $k is any key. A word in <> is what
each server last gave to DUMP or SCANDUMP. A semicolon parts the requests of one step.
"""

import hashlib

FAR = 4_102_444_800  # no deadline falls during a run, so no reply depends on its timing

CREATORS = {
    "b": "BF.RESERVE $b $rate $size $scaling",
    "f": "CF.RESERVE $f $size $cuckoo $cuckoo",
    "c": "CMS.INITBYDIM $c $width 3",
    "t": "TOPK.RESERVE $t $n $keeper",
    "q": "TDIGEST.CREATE $q $compression",
    "h": "PFADD $h $items",
    "s": "SET $s $i",
}
KEYS = [f"{family}{number}" for family in CREATORS for number in (1, 2)]

# These are also sent with a fault: see `generate.spoil`.
REQUESTS = [
    *CREATORS.values(),
    *("BF.ADD $b $i", "BF.MADD $b $items", "BF.EXISTS $b $i", "BF.MEXISTS $b $items"),
    *("BF.INSERT $b $insert $bf-insert $scaling ITEMS $items", "BF.CARD $b", "BF.INFO $b $field"),
    *("BF.DEBUG $b", "BF.SCANDUMP $b 0", "BF.LOADCHUNK $b $n $i"),
    *("CF.ADD $f $i", "CF.ADDNX $f $i", "CF.EXISTS $f $i", "CF.MEXISTS $f $items", "CF.DEL $f $i"),
    *("CF.INSERT $f $insert ITEMS $items", "CF.INSERTNX $f $insert ITEMS $items", "CF.INFO $f"),
    *("CF.COUNT $f $i", "CF.COMPACT $f", "CF.DEBUG $f", "CF.SCANDUMP $f 0"),
    "CF.LOADCHUNK $f $n $i",
    *("CMS.INITBYPROB $c $rate $rate", "CMS.INCRBY $c $i $n", "CMS.INCRBY $c $i $n $i $amount"),
    *("CMS.QUERY $c $items", "CMS.INFO $c", "CMS.MERGE $c 1 $c", "CMS.INITBYDIM $c 2 $depth"),
    "CMS.MERGE $c 2 $c $c WEIGHTS $n $amount",
    *("TOPK.ADD $t $items", "TOPK.INCRBY $t $i $n $i $amount", "TOPK.QUERY $t $items"),
    *("TOPK.COUNT $t $items", "TOPK.LIST $t", "TOPK.LIST $t WITHCOUNT", "TOPK.INFO $t"),
    *("TDIGEST.ADD $q $real $real $real", "TDIGEST.ADD $q $real", "TDIGEST.RESET $q"),
    *("TDIGEST.MERGE $q 1 $q $compression", "TDIGEST.MERGE $q 2 $q $q $compression OVERRIDE"),
    *("TDIGEST.MIN $q", "TDIGEST.MAX $q", "TDIGEST.INFO $q", "TDIGEST.QUANTILE $q $share $share"),
    *("TDIGEST.CDF $q $real", "TDIGEST.RANK $q $real $real", "TDIGEST.REVRANK $q $real"),
    *("TDIGEST.BYRANK $q $n 0", "TDIGEST.BYREVRANK $q $n", "TDIGEST.TRIMMED_MEAN $q $share $share"),
    *("PFADD $h", "PFCOUNT $h", "PFCOUNT $h $h", "PFMERGE $h", "PFMERGE $h $h $h"),
    *("SET $s $i $set $expiry", "SET $s $i $set GET", "GET $s", "STRLEN $s", "SETNX $s $i"),
    *("SETEX $s $ttl $i", "PSETEX $s $ttl $i", "GETDEL $s", "GETEX $s $expiry", "MGET $s $k"),
    *("MSET $s $i $s $i", "INCR $s", "DECR $s", "INCRBY $s $amount", "DECRBY $s $amount"),
    *("DEL $k $k", "UNLINK $k", "EXISTS $k $k", "TYPE $k", "RENAME $k $k", "RENAMENX $k $k"),
    *("COPY $k $k $copy", "DUMP $k", "RESTORE $k 0 $i $restore", "MEMORY USAGE $k $samples"),
    *("EXPIRE $k $ttl $when", "PEXPIRE $k $ttl $when", "EXPIREAT $k $seconds $when", "PERSIST $k"),
    *("PEXPIREAT $k $milliseconds $when", "TTL $k", "PTTL $k", "EXPIRETIME $k", "PEXPIRETIME $k"),
    *("KEYS $pattern", "SCAN 0 $scan COUNT 1000", "RANDOMKEY", "DBSIZE", "WATCH $k", "UNWATCH"),
    *("PING", "PING $i", "ECHO $i", "TIME", "LASTSAVE", "ROLE", "WAIT 0 0", "PUBLISH $channel $i"),
    *("ASKING", "CLUSTER HELP", "CLUSTER INFO", "CLUSTER SLOTS", "CLUSTER SHARDS", "CLUSTER NODES"),
    *("CLUSTER MYID", "CLUSTER MYSHARDID", "CLUSTER KEYSLOT $k", "CLUSTER COUNTKEYSINSLOT 0"),
    *("CLUSTER GETKEYSINSLOT 0 1", "CLUSTER REPLICAS $i", "CLUSTER SLAVES $i"),
    *("EXEC", "DISCARD", "READONLY", "READWRITE", "INFO $section", "CONFIG GET $setting"),
    *("CLIENT ID", "CLIENT GETNAME", "CLIENT SETNAME $i", "CLIENT SETINFO $library $i"),
    *("CLIENT INFO", "CLIENT LIST", "CLIENT NO-EVICT $switch", "CLIENT NO-TOUCH $switch"),
    *("COMMAND COUNT", "COMMAND INFO $name", "COMMAND DOCS $name", "COMMAND GETKEYS $name $k $i"),
    *("COMMAND LIST FILTERBY PATTERN $name", "ACL WHOAMI", "ACL USERS", "ACL LIST", "ACL CAT"),
    *("MODULE LIST", "SLOWLOG LEN", "SLOWLOG GET 1", "LATENCY LATEST", "LATENCY HISTOGRAM $name"),
    *(f"{it} HELP" for it in ("ACL", "CLIENT", "COMMAND", "CONFIG", "LATENCY", "MEMORY")),
    *("MODULE HELP", "SLOWLOG HELP", "SCRIPT HELP", "ACL GETUSER nobody"),
    *("EVAL $script 1 $s $i", "EVAL_RO $script 1 $s $i", "SCRIPT LOAD $script"),
]
RARE = ["FLUSHDB $flush", "FLUSHALL $flush", "SELECT $db"]  # they take the sketches away

_ROUND_TRIP = (
    "DEL {key} copy; {0}.ADD {key} $i; {0}.SCANDUMP {key} 0; {0}.LOADCHUNK copy <iterator> <chunk>;"
    "{0}.SCANDUMP {key} <iterator>; {0}.LOADCHUNK copy <iterator> <chunk>;"
    "{0}.SCANDUMP {key} <iterator>; {0}.INFO copy; DEL copy"
)
# These are sent as they are, but for $request, which is any one of REQUESTS.
STEPS = [
    _ROUND_TRIP.format("BF", key="b1"),
    _ROUND_TRIP.format("CF", key="f1"),
    ";".join(["CF.ADD f2 again"] * 6),
    "DUMP $k; RESTORE $k $lifetime <payload> $restore",
    "UNWATCH; MULTI; $request; $request; EXEC",
    "UNWATCH; WATCH $k $k; $request; MULTI; $request; EXEC",
    "MULTI; $request; MULTI; DISCARD",
    "SCRIPT LOAD return(1); SCRIPT EXISTS $sha; EVALSHA $sha 0; EVALSHA_RO $sha 1 $k",
    "ACL SETUSER compared off $rule $rule; ACL GETUSER compared; ACL DELUSER compared",
]
# Each has a connection of its own, as it changes the protocol or the number of replies.
DIALOGUES = [
    "SUBSCRIBE $channel $channel; PING; EXISTS none; UNSUBSCRIBE $channel; UNSUBSCRIBE; PING",
    "SUBSCRIBE $channel; RESET; PING",
    "HELLO $hello; CLIENT GETNAME",
    "AUTH $login; PING",
    "CLIENT REPLY $reply; ECHO $i; ECHO $i; CLIENT REPLY ON; PING",
    "PING; QUIT",
]

_ITEMS = [*map(str, range(30)), "ada", "\xe9\x00"]
CHOICES = {
    "i": _ITEMS,
    "items": ["$i", "$i $i", "$i $i $i $i $i $i"],
    "n": ["1", "2", "3", "7", "20"],
    "amount": ["0", "1", "5", "1000", "-1", "100001", "4294967295"],
    "real": ["0", "1", "-2.5", "3e2", "7", "0.125"],
    "share": ["0", "0.1", "0.5", "0.9", "1"],
    "rate": ["0.1", "0.01", "0.001"],
    "size": ["4", "10", "100", "1000"],
    "width": ["50", "50", "50", "8"],
    "depth": ["1", "5", "4097"],
    "scaling": ["", "", "NONSCALING", "EXPANSION $n", "EXPANSION 0", "EXPANSION 2 NONSCALING"],
    "insert": ["", "", "NOCREATE", "CAPACITY $size", "CAPACITY $size NOCREATE"],
    "bf-insert": ["", "ERROR $rate"],
    "field": ["", "", "CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION"],
    "cuckoo": ["", "", "BUCKETSIZE $n", "MAXITERATIONS $n", "EXPANSION $n", "EXPANSION 0"],
    "keeper": ["", "$width 4 0.9", "$width $depth 1"],
    "compression": ["", "", "", "COMPRESSION $size", "COMPRESSION $size", "COMPRESSION 100001"],
    "set": ["", "", "NX", "XX", "IFEQ $i", "IFNE $i", "IFDEQ 0123456789abcdef"],
    "expiry": ["", "EX $ttl", "PX $ttl", "EXAT $seconds", "PXAT $milliseconds", "$keep"],
    "keep": ["KEEPTTL", "PERSIST"],
    "ttl": range(10**7, 10**9),
    "lifetime": ["0", "$ttl"],
    "seconds": [str(FAR), str(FAR + 1), str(FAR + 2), "1"],
    "milliseconds": [*(str(FAR * 1000 + step) for step in (0, 499, 500, 2000)), "1"],
    "when": ["", "", "NX", "XX", "GT", "LT", "XX GT", "NX LT"],
    "copy": ["", "REPLACE", "DB 1", "DB 0 REPLACE"],
    "restore": ["", "REPLACE", "REPLACE", "REPLACE ABSTTL", "REPLACE IDLETIME $n", "FREQ $n"],
    "samples": ["", "SAMPLES $n"],
    "pattern": ["*", "b*", "?1", "[^bc]*"],
    "scan": ["", "MATCH $pattern", "TYPE string", "TYPE MBbloom--", "TYPE TDIS-TYPE"],
    "flush": ["", "SYNC", "ASYNC"],
    "db": ["0", "0", "1"],
    "channel": ["compared", "compared-too"],
    "section": ["server", "keyspace", "memory clients"],
    "setting": ["maxmemory", "appendonly", "databases"],
    "library": ["LIB-NAME", "LIB-VER"],
    "switch": ["ON", "OFF"],
    "name": ["get", "set", "del", "pfadd", "nothing"],
    "rule": ["~b*", "+get", "-@all", "+@read", ">secret", "resetkeys", "allkeys", "+nothing", "?"],
    "script": [
        *("return(1)", "return{1.5,ARGV[1],true,false,{ok='a'},nil,2}", "return", "return(", "x=1"),
        *("return(redis.call('GET',KEYS[1]))", "return(redis.pcall('INCRBY',KEYS[1],ARGV[1]))"),
        *("return(redis.call('NOTHING'))", "return(redis.error_reply('MY'))", "error('no')"),
        "return(cjson.encode({KEYS[1],redis.sha1hex(ARGV[1])}))",
    ],
    "sha": [hashlib.sha1(b"return(1)").hexdigest(), "0" * 40, "short"],
    "hello": ["", "2", "3", "3 SETNAME $i", "2 AUTH default $i"],
    "login": ["$i", "default $i", "nobody $i"],
    "reply": ["ON", "OFF", "SKIP"],
}
ODD_WORDS = [
    *("", " ", "x", "WHAT", "1 ", "+1", "01", "-0", "0x10", "1_0", "1.5", "1e3", ".5", "\x00\r\n"),
    *("nan", "inf", "-inf", "1e308", "1e400", "1e-300", "1e-400", "0.999999999", "x" * 300),
    *map(str, (0, 1, 2, -1, 256, 32769, 65536, 2**31, 2**32, 2**53, 2**63 - 1, 2**63, -(2**63))),
    str(2**64),
]

LEFT_OUT = {
    "stops the peer or replaces its data": ["SHUTDOWN", "REPLICAOF", "SLAVEOF"],
    "writes the peer's files": ["SAVE", "BGSAVE", "BGREWRITEAOF", "CONFIG REWRITE"],
    "changes the peer for good": [
        "CLUSTER ADDSLOTSRANGE",
        "CLUSTER FORGET",
        "CONFIG SET",
        "CONFIG RESETSTAT",
        "SLOWLOG RESET",
        "SCRIPT FLUSH",
    ],
    "reaches the peer's other clients": ["CLIENT KILL", "MONITOR", "SCRIPT KILL"],
}
