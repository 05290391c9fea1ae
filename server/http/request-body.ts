import { GraphQLError } from "graphql";
import type { GraphQLParams } from "graphql-yoga";
import { isRecord } from "../../sdk/format/json.js";
import { tooLarge } from "./operation-limits.js";

function badRequest(status: number, message: string): GraphQLError {
  return new GraphQLError(message, { extensions: { http: { status } } });
}

/** Takes JSON alone: the other bodies that Yoga knows are those that any site's form can post. */
export async function readParams(request: Request, maxBytes: number): Promise<GraphQLParams> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw badRequest(415, "Send the operation as JSON, with Content-Type: application/json.");
  }
  const limit = (bytes: number): void => {
    if (bytes > maxBytes) throw tooLarge(`The request's body passes the limit of ${maxBytes} bytes.`);
  };
  limit(Number(request.headers.get("content-length")));

  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.byteLength;
    limit(size);
    chunks.push(chunk);
  }
  let params: unknown;
  try {
    // There is no body left to read when the application's framework has parsed it.
    params = request.body
      ? JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)))
      : await request.json();
  } catch (error) {
    throw badRequest(400, `The request's body is not JSON: ${(error as Error).message}`);
  }
  if (isRecord(params)) return params;
  throw badRequest(400, "The request's body must be one object, with the operation as `query`.");
}
