// In the repository: node --conditions=millrace-source --import tsx examples/embedded/main.ts
import { createEngine } from "millrace/server";
import { order } from "../workflows/order.js";
import { createApi } from "./api.js";
import { expressApp } from "./express-app.js";
import { signIn } from "./login.js";

const engine = await createEngine({ workflows: [order], dataDir: ":memory:" });
const api = createApi(engine);
const server = expressApp(api).listen(3000, "127.0.0.1");

const query = 'mutation { startOrder(input: { sku: "A1", quantity: 2 }) { awaitEnd { startedBy result } } }';
console.log(`Place an order as a customer:

curl http://127.0.0.1:3000/shop/graphql -b ${signIn("kim", "customer")} --json '${JSON.stringify({ query })}'`);

process.once("SIGINT", async () => {
  server.close();
  await api.close();
  await engine.close();
});
