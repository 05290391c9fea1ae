import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const TLS_REQUEST = 80877103;

/** Calls `hear` with each whole message of PostgreSQL's protocol. A client's first has no type. */
function onMessages(socket: Socket, isClient: boolean, hear: (type: string, message: Buffer) => void) {
  let unread: Buffer = Buffer.alloc(0);
  let typeBytes = isClient ? 0 : 1;
  socket.on("data", (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= typeBytes + 4) {
      const length = typeBytes + unread.readInt32BE(typeBytes);
      if (unread.length < length) return;
      const message = unread.subarray(0, length);
      unread = unread.subarray(length);
      // TLS is declined, since the proxy has to read what passes.
      if (typeBytes === 0 && message.readInt32BE(4) === TLS_REQUEST) socket.write("N");
      else {
        hear(message.toString("latin1", 0, typeBytes), message);
        typeBytes = 1;
      }
    }
  });
}

const stringsOf = (message: Buffer) => message.toString("latin1", 5).split("\0", 2);

/** Writes one turn's messages as one packet, as their sender did. */
function forward(socket: Socket, message: Buffer) {
  socket.cork();
  socket.write(message);
  process.nextTick(() => socket.uncork());
}

/** Stands between the servers and PostgreSQL, as a network that can be made to fail. */
export async function startProxy(databasePort: () => number, host = "127.0.0.1") {
  const sockets = new Set<Socket>();
  let state: "open" | "refusing" | "silent" = "open";
  let ambush: { statement: RegExp; sprung(): void } | undefined;
  let dropped: (() => void) | undefined;

  function relay(client: Socket) {
    const database = connect({ port: databasePort(), host, noDelay: true });
    const prepared = new Map<string, string>();
    // The database says that it is ready once at the start, and then once for each request.
    let requests = 1;
    let answers = 0;
    let losing: { ambush: NonNullable<typeof ambush>; answer: number; hasFailed?: true } | undefined;

    onMessages(client, true, (type, message) => {
      const [first = "", second = ""] = "PBQ".includes(type) ? stringsOf(message) : [];
      if (type === "P") prepared.set(first, second);
      const statement = type === "B" ? prepared.get(second) : type === "Q" ? first : undefined;
      if (!losing && statement && ambush?.statement.test(statement))
        losing = { ambush, answer: requests + 1 };
      if (type === "S" || type === "Q") requests++;
      forward(database, message);
    });
    onMessages(database, false, (type, message) => {
      if (type === "Z") answers++;
      if (losing) {
        if (type === "E") losing.hasFailed = true;
        if (answers < losing.answer) return;
        if (!losing.hasFailed) losing.ambush.sprung();
        client.destroy();
      } else if (type === "A" && dropped) dropped();
      else forward(client, message);
    });

    for (const [socket, other] of [
      [client, database],
      [database, client],
    ] as const) {
      sockets.add(socket);
      if (state === "silent") socket.pause();
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        other.destroySoon();
      });
    }
  }

  const server = createServer({ noDelay: true }, (client) =>
    state === "refusing" ? client.destroy() : relay(client),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cutAll = () => {
    for (const socket of sockets) socket.destroy();
  };

  return {
    port: (server.address() as AddressInfo).port,

    /** Cuts every connection, or lets nothing through them, until `during` settles. Gives how many there were. */
    async fail(manner: "refusing" | "silent", during: Promise<unknown>) {
      const { size } = sockets;
      state = manner;
      if (manner === "refusing") cutAll();
      else for (const socket of sockets) socket.pause();
      await during;
      state = "open";
      for (const socket of sockets) socket.resume();
      return size / 2;
    },

    /** Lets the database carry out the next such statement, and cuts the connection in place of its answer. */
    async loseAnswer(statement: RegExp) {
      await new Promise<void>((sprung) => {
        ambush = { statement, sprung };
      });
      ambush = undefined;
    },

    /** Drops every notification until `during` settles and there has been one. */
    async dropNotifications(during: Promise<unknown>) {
      const first = new Promise<void>((resolve) => {
        dropped = resolve;
      });
      await Promise.all([during, first]);
      dropped = undefined;
    },

    close() {
      server.close();
      cutAll();
    },
  };
}
