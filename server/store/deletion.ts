import { type SQL, sql } from "drizzle-orm";
import { tryKeyLock } from "./key-locks.js";
import { holdsKey } from "./lifecycle.js";
import {
  bulkItems,
  commands,
  executions,
  inbox,
  journal,
  journalLinks,
  keys,
  onceResults,
  permitRequests,
  searchTerms,
  sharedValues,
  treeSignals,
  undoIdInOrder,
  undos,
  waits,
} from "./schema.js";
import { INPUT_ID } from "./shared-values.js";

/** The columns of the relation `deletable`, from the executions `e`. */
export const deletableColumns: SQL = sql`e.id, coalesce(e.family_id, e.id) as family_id, coalesce(e.first_id, e.id) as first_id,
  e.key_id, e.continued_as_id, e.ended_at, case when e.undo_status is distinct from 'HANDED_OVER' then e.undo_id end as undo_id`;

const deleted = sql`array(select id from deletable)`;

// An execution that stays is given the journal rows and the input that it shared with one that goes.
const keepSharedData = sql`families as (
    select family_id, exists (select from ${executions} e where e.id = gone.family_id and e.id <> all(${deleted}))
      or exists (select from ${executions} e where e.family_id = gone.family_id and e.id <> all(${deleted})) as stays
    from (select distinct family_id from deletable) gone
  ), with_input as (
    insert into ${sharedValues} (family_id, id, content)
    select e.id, ${sql.raw(`'${INPUT_ID}'`)}, e.input from ${executions} e
    where e.id = any(array(select family_id from families where stays intersect select id from deletable))
  ), without_values as (
    delete from ${sharedValues} where family_id = any(array(select family_id from families where not stays))
  ), without_results as (
    delete from ${onceResults} where family_id = any(array(select family_id from families where not stays))
  ), without_links as (delete from ${journalLinks} where execution_id = any(${deleted})
  ), unlinked as (
    delete from ${journalLinks} where source_id = any(${deleted}) and execution_id <> all(${deleted}) returning *
  ), with_rows as (
    insert into ${journal} (execution_id, node, position, head, entries, shared_bytes)
    select link.execution_id, j.node, j.position, j.head, j.entries, j.shared_bytes
    from unlinked link join ${journal} j on j.execution_id = link.source_id and j.node = link.node
      and j.position > link.after and j.position <= link.through)`;

/** The parts of a statement that delete the executions in `deletable`, with all that belongs to them. It needs `lockSharedData`. */
export const deleteExecutions: SQL = sql`${keepSharedData}, without_journal as (delete from ${journal} where execution_id = any(${deleted})
  ), without_waits as (delete from ${waits} where execution_id = any(${deleted})
  ), without_inbox as (delete from ${inbox} where execution_id = any(${deleted})
  ), without_commands as (delete from ${commands} where execution_id = any(${deleted})
  ), without_undos as (delete from ${undos} where ${undoIdInOrder} = any(array(select undo_id from deletable))
  ), without_terms as (delete from ${searchTerms} where execution_id = any(${deleted})
  ), without_requests as (delete from ${permitRequests} where execution_id = any(${deleted})
  ), without_refusals as (delete from ${bulkItems} where execution_id = any(${deleted}) and postponed is null
  ), without_tree_signals as (
    delete from ${treeSignals} s using deletable
    where s.first_id = deletable.first_id and (deletable.continued_as_id is null or (s.taken_by is not null and s.sent_at < deletable.ended_at))
  ), without_keys as (
    delete from ${keys} k where id = any(array(select key_id from deletable where ${tryKeyLock(sql`key_id`)}))
      and execution_id = any(${deleted})
      and not exists (select from ${executions} where id = k.earlier_id and ${holdsKey})
  ), deleted as (delete from ${executions} where id = any(${deleted}) returning id)`;
