import { describe, expect, test } from "vitest";
import { checkUrl } from "../../server/nodes/http-exchange.js";
import { guardedLookup } from "../../server/nodes/link-local.js";

// These call the checks alone, so nothing is sent. An address given to a lookup is answered without the network.
describe("the link-local rule", () => {
  const lookUp = (host: string, all: boolean) =>
    new Promise((resolve) => guardedLookup(host, { all }, resolve));

  test.each([
    "169.254.7.7",
    "0xa9.254.7.7",
    "2851997447",
    "[fe80::7]",
    "[::ffff:169.254.7.7]",
    "[64:ff9b::a9fe:707]",
  ])("the URL check refuses %s", (host) => {
    expect(() => checkUrl(`http://${host}/`)).toThrow("link-local");
  });

  test.each(["127.0.0.1", "169.255.0.1", "[::1]", "example.test"])("the URL check allows %s", (host) => {
    expect(checkUrl(`https://${host}/`).hostname).toBe(host);
  });

  test.each([true, false])("what a lookup resolves to is checked (all: %s)", async (all) => {
    expect(await lookUp("169.254.7.7", all)).toMatchObject({
      message: expect.stringMatching("link-local"),
    });
    expect(await lookUp("127.0.0.1", all)).toBeNull();
  });
});
