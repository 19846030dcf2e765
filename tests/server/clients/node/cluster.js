// Usage: node cluster.js LIBRARY PORT, where any node of a cluster listens on the port.
import assert from "node:assert/strict";
import { Cluster } from "ioredis";
import { createCluster } from "redis";

const [library, port] = process.argv.slice(2);
const keys = Array.from({ length: 40 }, (_, number) => `${library}:${number}`);

if (library === "redis") {
  const client = createCluster({ rootNodes: [{ url: `redis://127.0.0.1:${port}` }] });
  await client.connect();
  for (const key of keys) assert.equal(await client.bf.add(key, "ada"), true);
  for (const key of keys) assert.deepEqual(await client.bf.mExists(key, ["ada", "bob"]), [true, false]);
  const replies = await client.multi("{n}").pfAdd("{n}a", "x").pfCount(["{n}a", "{n}b"]).exec();
  assert.equal(replies[1], 1);
  await client.close();
} else {
  const client = new Cluster([{ host: "127.0.0.1", port: Number(port) }]);
  for (const key of keys) assert.ok(await client.call("BF.ADD", key, "ada"));
  for (const key of keys) assert.ok(await client.call("BF.EXISTS", key, "ada"));
  const replies = await client.pipeline().pfadd("{i}a", "x").pfcount("{i}a", "{i}b").exec();
  assert.deepEqual(replies[1], [null, 1]);
  await client.quit();
}
console.log("done");
