import { type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";

export function answer(response: ServerResponse, status: number, text: string, type = "text/plain"): void {
  response.writeHead(status, {
    "content-type": `${type}; charset=utf-8`,
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
  });
  response.end(text);
}

export function refuseUpgrade(stream: Duplex, status: number, text: string): void {
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "Connection: close",
    "Content-Type: text/plain; charset=utf-8",
    `Content-Length: ${Buffer.byteLength(text)}`,
  ];
  stream.on("error", () => stream.destroy());
  stream.end(`${head.join("\r\n")}\r\n\r\n${text}`, () => stream.destroy());
}
