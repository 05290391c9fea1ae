import type { WebSocket } from "ws";

const MAX_UNSENT_BYTES = 2 ** 20;
const HEARTBEAT_MS = 30_000;

/**
 * Resolves when what `write` wrote has left this process, so each subscription has at most one message unsent.
 * A peer that is far behind is not read from either, or it could pile up answers by asking without listening.
 */
export function paced(socket: WebSocket, write: (sent: () => void) => void): Promise<void> {
  return new Promise((resolve) => {
    write(() => {
      if (socket.isPaused && socket.bufferedAmount <= MAX_UNSENT_BYTES) socket.resume();
      resolve();
    });
    if (socket.bufferedAmount > MAX_UNSENT_BYTES) socket.pause();
  });
}

/** Answers the peer's pings, and drops a peer that does not answer ours. */
export function keepAlive(socket: WebSocket): void {
  let answered = true;
  const heartbeat = setInterval(() => {
    if (!answered) return socket.terminate();
    answered = false;
    socket.ping();
  }, HEARTBEAT_MS);
  socket.on("ping", (data) => paced(socket, (sent) => socket.pong(data, false, sent)));
  socket.on("pong", () => {
    answered = true;
  });
  socket.once("close", () => clearInterval(heartbeat));
}
