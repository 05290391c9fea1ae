import { query } from "../support/databases.js";

/** A time in which a process had a lease, in milliseconds since the epoch. */
export interface Lease {
  pid: number;
  from: number;
  /** Null if it has not been revoked. */
  to: number | null;
}

/** Makes the database record when each lease begins and ends, from now on. A server may take the same lease twice. */
export function recordLeases(databaseUrl: string) {
  return query(
    databaseUrl,
    `create table leases (id uuid, pid integer, began timestamptz default clock_timestamp(), ended timestamptz);
     create function record_lease() returns trigger language plpgsql as $$ begin
       if tg_op = 'INSERT' then insert into public.leases (id, pid) values (new.id, new.pid);
       else update public.leases set ended = clock_timestamp() where id = old.id and ended is null;
       end if;
       return null;
     end $$;
     create trigger record_lease after insert or delete on millrace.servers for each row execute function record_lease();
     insert into leases (id, pid) select id, pid from millrace.servers`,
  );
}

export async function readLeases(databaseUrl: string) {
  const ms = (column: string) => `(extract(epoch from ${column}) * 1000)::float8`;
  const text = `select pid, ${ms("began")} as "from", ${ms("ended")} as "to" from leases`;
  return (await query(databaseUrl, text)) as unknown as Lease[];
}
