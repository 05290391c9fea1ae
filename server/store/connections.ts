import postgres from "postgres";
import { NOTIFY_CHANNEL } from "./database.js";
import { APPLICATION_NAME, addressOptions, type Primary } from "./find-primary.js";
import { settingStatements, startupSettings } from "./session-settings.js";

const POOL_SIZE = 8;
const POOL_IDLE_SECONDS = 60;
const LISTEN_CHECK_SECONDS = 2;

/** One server's connections to one PostgreSQL server. After a failover they are replaced as a whole. */
export class Connections {
  readonly primary: Primary;
  readonly pool: postgres.Sql;
  /** What each transaction must begin with. In transaction mode a pooler keeps no settings. */
  readonly preamble: readonly string[];
  /** How often PostgreSQL has reported a commit as done although the synchronous standby had not confirmed it. */
  unconfirmedCommits = 0;
  readonly #url: string;
  readonly #options: postgres.Options<Record<string, postgres.PostgresType>>;
  readonly #committer: postgres.Sql;
  #isCommitterOpening = false;
  #listener: postgres.Sql | undefined;
  #listenTimer: NodeJS.Timeout | undefined;

  constructor(url: string, primary: Primary, onlyReads: boolean) {
    const { isPooled } = primary;
    this.primary = primary;
    this.preamble = isPooled ? settingStatements(primary) : [];
    this.#url = url;
    this.#options = {
      ...addressOptions(primary),
      // PgBouncer answers this from its memory of its first connection, which may be out of date.
      target_session_attrs: isPooled || onlyReads ? "any" : "read-write",
      connect_timeout: 10,
      queue_timeout: 15,
      // The driver would cancel the statement, and a commit that is cancelled while it waits for a standby succeeds.
      query_timeout: 0,
      backoff: 0.25,
      prepare: !isPooled,
      // PgBouncer may give the server connection away when one statement ends, although the next has been half sent.
      ...(isPooled && { max_pipeline: 1 }),
      connection: { application_name: APPLICATION_NAME, ...(!isPooled && startupSettings(primary)) },
      types: { bigint: { to: 20, from: [20], parse: Number, serialize: String } },
      onnotice: ({ routine }) => {
        if (routine === "SyncRepWaitForLSN") this.unconfirmedCommits++;
      },
    };
    this.pool = postgres(url, { ...this.#options, max: POOL_SIZE, idle_timeout: POOL_IDLE_SECONDS });
    this.#committer = postgres(url, { ...this.#options, max: 1 });
  }

  /** The group commit's own connection. Until that is open it is the pool, which may hold all that the database allows. */
  get committer(): postgres.Sql {
    if (this.#committer.stats.connections > 0) return this.#committer;
    if (!this.#isCommitterOpening) {
      this.#isCommitterOpening = true;
      void Promise.allSettled([this.#committer`select`]).then(() => {
        this.#isCommitterOpening = false;
      });
    }
    return this.pool;
  }

  /** A pooler passes no notifications on. Without them, polling gives the same results a little later. */
  listen(receive: (notification: string) => void): void {
    if (this.primary.isPooled) return;
    const listener = postgres(this.#url, {
      ...this.#options,
      max: 1,
      max_lifetime: null,
      query_timeout: LISTEN_CHECK_SECONDS,
      cancel_timeout: 1,
      onnotify: (_, notification) => receive(notification),
    });
    // Repeating it changes nothing on a good connection, closes a silent one, and opens one that is closed.
    const listen = (): void => void listener`listen ${listener(NOTIFY_CHANNEL)}`.catch(() => {});
    listen();
    this.#listener = listener;
    this.#listenTimer = setInterval(listen, LISTEN_CHECK_SECONDS * 1000);
  }

  /** Statements that have not ended after `seconds` fail. They are not cancelled, so they may still take effect. */
  async end(seconds: number): Promise<void> {
    clearInterval(this.#listenTimer);
    await Promise.all([
      this.pool.end({ timeout: seconds }),
      this.#committer.end({ timeout: seconds }),
      this.#listener?.end({ timeout: 0 }),
    ]);
  }
}
