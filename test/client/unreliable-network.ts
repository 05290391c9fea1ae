import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP proxy in front of a test's server, for as long as the test runs. */
export async function unreliableNetwork(serverUrl: string) {
  const sockets = new Set<Socket>();
  const silenced = new Set<Socket>();
  const proxy = createServer((near) => {
    if (network.isDown) return void near.resetAndDestroy();
    const far = connect(Number(new URL(serverUrl).port), "127.0.0.1");
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        near.destroy();
        far.destroy();
      });
    }
    near.on("data", (data) => {
      if (network.refusesWebSockets && /^upgrade: websocket/im.test(data.toString())) near.destroy();
      else far.write(data);
    });
    far.on("data", (data) => {
      if (silenced.has(near)) return;
      if (network.answersToLose === 0) return void near.write(data);
      network.answersToLose--;
      near.destroy();
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");

  const network = {
    url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/graphql`,
    isDown: false,
    refusesWebSockets: false,
    /** The server does what was asked, and the connection breaks before the client hears of it. */
    answersToLose: 0,
    /** Those that were used. Node.js's `fetch` opens a spare one after an abort. */
    connections: () => [...sockets].filter(({ bytesRead }) => bytesRead > 0).length / 2,
    /** The present connections stay open, but nothing comes back on them. */
    silence() {
      for (const socket of sockets) silenced.add(socket);
    },
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  onTestFinished(() => {
    network.cut();
    proxy.close();
  });
  return network;
}
