import Fastify, { type FastifyInstance } from "fastify";
import type { Handler } from "millrace/server";

export function fastifyApp(api: Handler): FastifyInstance {
  const app = Fastify();
  app.register(async (scope) => {
    // The handler reads the body itself, once it knows the caller.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", (_request, _body, done) => done(null));
    scope.all("/shop/graphql", (request, reply) => api.node(request.raw, reply.hijack().raw));
  });
  app.server.on("upgrade", api.upgrade);
  app.addHook("preClose", api.close);
  return app;
}
