// Arguments: a URL, then numbers of tasks. For each, that many tasks share one new connection and read 600 keys.
const Redis = require("ioredis");

const [url, ...counts] = process.argv.slice(2);

async function share(tasks) {
  const redis = new Redis(url, { enableReadyCheck: false, disableClientInfo: true });
  let next = 0;
  const read = async () => {
    while (next < 600) await redis.get(`item:${next++}`);
  };
  await Promise.all(Array.from({ length: tasks }, read));
  redis.disconnect();
}

async function main() {
  for (const tasks of counts) await share(Number(tasks));
  console.log("done");
}

void main();
