export { hang } from "./hang.js";
export { createTestEngine, type TestEngine, type TestEngineOptions } from "./test-engine.js";
