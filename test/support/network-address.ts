import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** An address that leads to a port, as a DNS name or a virtual IP address does. It never looks into what it carries. */
export async function startAddress(firstPort: number, host = "127.0.0.1") {
  const sockets = new Set<Socket>();
  const silenced = new WeakSet<Socket>();
  let target: number | undefined = firstPort;
  let bytesPerSecond: number | undefined;

  function relay(from: Socket, to: Socket) {
    from.on("close", () => silenced.has(from) || to.destroySoon());
    from.on("data", (chunk: Buffer) => {
      if (silenced.has(from)) return;
      to.write(chunk);
      if (!bytesPerSecond) return;
      from.pause();
      void sleep((chunk.length / bytesPerSecond) * 1000).then(() => from.resume());
    });
  }

  function keep(socket: Socket) {
    sockets.add(socket);
    return socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    keep(client).on("end", () => silenced.has(client) || client.destroySoon());
    if (target === undefined) return void silenced.add(client);
    const other = keep(connect({ port: target, host, noDelay: true }));
    relay(client, other);
    relay(other, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    port: (server.address() as AddressInfo).port,

    /** For new connections. Those that are open stay where they are. */
    pointTo(port: number) {
      target = port;
    },

    /** As when a machine loses power: open connections are never answered or closed, nor new ones before `pointTo`. */
    goSilent() {
      target = undefined;
      for (const socket of sockets) silenced.add(socket);
    },

    slowTo(limit: number) {
      bytesPerSecond = limit;
    },

    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
