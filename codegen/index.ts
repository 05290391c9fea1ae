export { type GeneratedClient, type GenerateOptions, generateClient } from "./generate-client.js";
