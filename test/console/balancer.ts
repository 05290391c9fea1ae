import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** Gives each new connection to the next of a test's servers. */
export async function startBalancer(serverUrls: readonly string[]) {
  const sockets = new Set<Socket>();
  let turn = 0;
  const balancer = createServer((near) => {
    const far = connect(Number(new URL(serverUrls[turn++ % serverUrls.length] as string).port), "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(balancer.address() as AddressInfo).port}`,
    close() {
      for (const socket of sockets) socket.destroy();
      balancer.close();
    },
  };
}
