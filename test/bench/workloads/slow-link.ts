import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Location } from "../contender.js";

/** Gives the URL of a way to the database that adds a millisecond in each direction. */
export async function slowLink({ databaseUrl = "" }: Location) {
  const url = new URL(databaseUrl);
  const port = Number(url.port);
  const relay = (from: Socket, to: Socket) => {
    from.on("data", (chunk) => setTimeout(() => to.write(chunk), 1));
    from.on("close", () => to.destroy()).on("error", () => {});
  };
  const proxy = createServer({ noDelay: true }, (client) => {
    const database = connect({ host: "127.0.0.1", port, noDelay: true });
    relay(client, database);
    relay(database, client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  url.port = String((proxy.address() as AddressInfo).port);
  return url.href;
}
