// The example as it is, in a process whose requests say who sent them and when.
export { crmSync } from "../../../examples/workflows/crm-sync.js";

const send = globalThis.fetch;
globalThis.fetch = (url, options) =>
  send(url, { ...options, headers: { "sent-by": String(process.pid), "sent-at": String(Date.now()) } });
