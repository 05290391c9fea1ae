CREATE TABLE "millrace"."schedules" (
	"namespace" text NOT NULL,
	"workflow_id" text NOT NULL,
	"name" text NOT NULL,
	"since" double precision,
	"last_execution_id" uuid,
	CONSTRAINT "schedules_namespace_workflow_id_name_pk" PRIMARY KEY("namespace","workflow_id","name")
);--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "mail" TO "inbox_count";--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "unsettled" TO "needs_cleanup";--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "queued_for" TO "slot_queue";--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "continued_as" TO "continued_as_id";--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "inherited" TO "forked_at_position";--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "epochs" TO "key_scopes";--> statement-breakpoint
ALTER TABLE "millrace"."executions" RENAME COLUMN "stalls" TO "crash_count";--> statement-breakpoint
ALTER TABLE "millrace"."inbox" RENAME COLUMN "subject" TO "subject_id";--> statement-breakpoint
ALTER TABLE "millrace"."servers" DROP COLUMN "commits";--> statement-breakpoint
CREATE TABLE "millrace"."commit_counts" (
	"server_id" uuid NOT NULL,
	"block" bigint DEFAULT 0 NOT NULL,
	"count" bigint DEFAULT 0 NOT NULL,
	"committed_at" timestamp with time zone,
	CONSTRAINT "commit_counts_server_id_block_pk" PRIMARY KEY("server_id","block"),
	CONSTRAINT "commit_counts_server_id_servers_id_fk" FOREIGN KEY ("server_id") REFERENCES "millrace"."servers"("id") ON DELETE cascade
);--> statement-breakpoint
ALTER TABLE "millrace"."servers" RENAME COLUMN "revision" TO "seen_change_count";--> statement-breakpoint
ALTER TABLE "millrace"."servers" RENAME COLUMN "runs" TO "definition_ids";--> statement-breakpoint
ALTER TABLE "millrace"."settings" RENAME COLUMN "revision" TO "change_count";--> statement-breakpoint
ALTER TABLE "millrace"."settings" RENAME COLUMN "queued_at_most" TO "queue_length_bound";--> statement-breakpoint
ALTER TABLE "millrace"."executions"
	ADD COLUMN "debounce_id" text,
	ADD COLUMN "key" text,
	ADD COLUMN "key_id" text,
	ADD COLUMN "tags" text,
	ADD COLUMN "start_at" double precision,
	ADD COLUMN "awaits" text,
	ADD COLUMN "awaited_id" uuid,
	ADD COLUMN "undo_id" uuid,
	ADD COLUMN "undo_status" text,
	ADD COLUMN "undo_counts" text,
	ADD COLUMN "undo_is_manual" boolean DEFAULT false NOT NULL,
	ADD COLUMN "owes_on_end" boolean DEFAULT false NOT NULL,
	ADD COLUMN "layout" text,
	ADD COLUMN "held" text,
	ADD COLUMN "input_omitted" boolean DEFAULT false NOT NULL,
	ADD COLUMN "token_subject" text,
	ADD COLUMN "deadline_at" double precision,
	ADD COLUMN "wake_now" boolean DEFAULT false NOT NULL,
	ADD COLUMN "pending_bytes" bigint DEFAULT 0 NOT NULL,
	ADD COLUMN "paused" text,
	ADD COLUMN "pause_requested" boolean DEFAULT false NOT NULL,
	ADD COLUMN "grace_until" double precision,
	ADD COLUMN "trace_context" text,
	ADD COLUMN "inherits_slot" boolean DEFAULT false NOT NULL,
	ADD COLUMN "is_detached" boolean DEFAULT false NOT NULL,
	ADD COLUMN "ancestor_ids" text,
	ADD COLUMN "root_id" uuid,
	ADD COLUMN "family_id" uuid,
	ADD COLUMN "shared_bytes" integer,
	ADD COLUMN "awaits_fork_copy" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "millrace"."journal" ADD COLUMN "shared_bytes" integer;--> statement-breakpoint
CREATE TABLE "millrace"."journal_links" (
	"execution_id" uuid NOT NULL,
	"node" smallint NOT NULL,
	"source_id" uuid NOT NULL,
	"after" bigint NOT NULL,
	"through" bigint NOT NULL,
	CONSTRAINT "journal_links_execution_id_node_through_pk" PRIMARY KEY("execution_id","node","through")
);--> statement-breakpoint
CREATE INDEX "journal_links_by_source" ON "millrace"."journal_links" USING btree ("source_id");--> statement-breakpoint
CREATE TABLE "millrace"."shared_values" (
	"family_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"base_id" uuid,
	"content" text NOT NULL,
	CONSTRAINT "shared_values_family_id_id_pk" PRIMARY KEY("family_id","id")
);--> statement-breakpoint
-- As for the journal.
DO $$ BEGIN
	ALTER TABLE "millrace"."shared_values" ALTER "content" SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
	ALTER TABLE "millrace"."shared_values" ALTER "content" SET STORAGE EXTERNAL;
END $$;--> statement-breakpoint
ALTER TABLE "millrace"."inbox"
	ADD COLUMN "name" text,
	ADD COLUMN "any_node" boolean DEFAULT false NOT NULL,
	ADD COLUMN "series_key" text,
	ADD COLUMN "keep_ms" double precision,
	ADD COLUMN "passed_on" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "millrace"."servers"
	ADD COLUMN "role" text DEFAULT 'worker' NOT NULL,
	ADD COLUMN "limits" text,
	ADD COLUMN "auto_resume" boolean DEFAULT false NOT NULL,
	ADD COLUMN "keys" text;--> statement-breakpoint
ALTER TABLE "millrace"."settings"
	ADD COLUMN "server_limits" text;--> statement-breakpoint
ALTER TABLE "millrace"."definitions"
	ADD COLUMN "limit_rules" text,
	ADD COLUMN "revision" integer DEFAULT 1 NOT NULL,
	ADD COLUMN "is_temporary" boolean DEFAULT false NOT NULL,
	ADD COLUMN "was_served" boolean DEFAULT false NOT NULL,
	ADD COLUMN "has_schedules" boolean DEFAULT false NOT NULL,
	ADD COLUMN "change_count" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "millrace"."workflows"
	ALTER COLUMN "definition_id" DROP NOT NULL,
	ADD COLUMN "paused" boolean DEFAULT false NOT NULL,
	ADD COLUMN "unmarked_before" uuid,
	ADD COLUMN "deployed_id" integer,
	ADD COLUMN "change_count" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
-- Every escape in a definition is blanked out first, because PostgreSQL's JSON operators refuse NUL and lone surrogates.
UPDATE "millrace"."definitions" SET ("revision", "has_schedules") = (
	SELECT coalesce((parsed ->> 'revision')::integer, 1), coalesce(json_array_length(parsed -> 'schedules') > 0, false)
	FROM (SELECT regexp_replace("definition", '\\.', '_', 'g')::json AS parsed) blanked);--> statement-breakpoint
-- Format 1 does not say where a workflow came from. One without functions counts as deployed until a worker loads it,
-- unless the builder made it and no deploy is on record in its namespace.
UPDATE "millrace"."workflows" w SET "deployed_id" = d."id"
FROM "millrace"."definitions" d WHERE d."id" = w."definition_id" AND d."functions" = '[]'
	AND (position('{"nodeId":"$start",' IN d."definition") = 0 OR EXISTS (
		SELECT FROM "millrace"."commands" c WHERE c."command" = 'deploy' AND coalesce(c."namespace", d."namespace") = d."namespace"));--> statement-breakpoint
DROP INDEX "millrace"."definitions_by_version";--> statement-breakpoint
CREATE INDEX "definitions_by_version" ON "millrace"."definitions" USING btree ("namespace","workflow_id","version");--> statement-breakpoint
CREATE INDEX "definitions_by_change" ON "millrace"."definitions" USING btree ("change_count");--> statement-breakpoint
CREATE INDEX "workflows_by_change" ON "millrace"."workflows" USING btree ("change_count");--> statement-breakpoint
DROP INDEX "millrace"."executions_due";--> statement-breakpoint
DROP INDEX "millrace"."executions_in_slots";--> statement-breakpoint
DROP INDEX "millrace"."executions_to_tidy";--> statement-breakpoint
-- These are built again at the end, which is much faster than updating them for every changed row.
DROP INDEX "millrace"."executions_by_workflow";--> statement-breakpoint
DROP INDEX "millrace"."executions_by_status";--> statement-breakpoint
DROP INDEX "millrace"."executions_by_change";--> statement-breakpoint
DROP INDEX "millrace"."executions_by_key";--> statement-breakpoint
DROP INDEX "millrace"."executions_ready";--> statement-breakpoint
DROP INDEX "millrace"."executions_queued";--> statement-breakpoint
DROP INDEX "millrace"."executions_to_resume";--> statement-breakpoint
-- Format 1 wrote news as a wake-up at time 0, and a fork that awaited its copy as a null position.
-- Deadlines are set in the same statement, so that a queued row is written once.
WITH deadlines AS MATERIALIZED (
	SELECT jsonb_strip_nulls(jsonb_object_agg("id", regexp_replace("definition", '\\.', '_', 'g')::json -> 'deadlineMs')) AS "by_definition"
	FROM "millrace"."definitions")
UPDATE "millrace"."executions" SET
	"deadline_at" = CASE WHEN "ended_at" IS NULL
		THEN "created_at" + ((SELECT "by_definition" FROM deadlines) ->> "definition_id"::text)::double precision END,
	"wake_now" = "wake_at" IS NOT DISTINCT FROM 0 AND "ended_at" IS NULL,
	"wake_at" = CASE WHEN "status" = 'WAITING' AND "owner" IS NULL THEN nullif("wake_at", 0) END,
	"awaits_fork_copy" = "forked_at_position" IS NULL,
	"forked_at_position" = coalesce("forked_at_position", 0),
	"slot_queue" = 'all' || "slot_queue"
WHERE "wake_at" = 0 OR ("wake_at" IS NOT NULL AND ("status" <> 'WAITING' OR "owner" IS NOT NULL))
	OR "forked_at_position" IS NULL OR "slot_queue" IS NOT NULL
	OR ("ended_at" IS NULL AND (SELECT "by_definition" FROM deadlines) ->> "definition_id"::text IS NOT NULL);--> statement-breakpoint
-- If retention has removed a child's parent, that parent stands for the root.
WITH RECURSIVE tree AS (
	SELECT child."id", coalesce(parent."first_id", child."parent_id") AS "root_id"
	FROM "millrace"."executions" child LEFT JOIN "millrace"."executions" parent ON parent."id" = child."parent_id"
	WHERE child."parent_id" IS NOT NULL AND parent."parent_id" IS NULL
	UNION ALL
	SELECT child."id", tree."root_id" FROM tree JOIN "millrace"."executions" child ON child."parent_id" = tree."id")
UPDATE "millrace"."executions" e SET "root_id" = tree."root_id" FROM tree WHERE e."id" = tree."id";--> statement-breakpoint
-- A restart gives up its aborted origin.
UPDATE "millrace"."executions" e SET "cancel_requested" = true
WHERE "status" = 'ABORTED' AND "continued_as_id" IS NULL
	AND EXISTS (SELECT FROM "millrace"."executions" restart WHERE restart."origin_id" = e."id");--> statement-breakpoint
-- An early signal's time does not count while its execution is queued.
UPDATE "millrace"."inbox" i SET "keep_ms" = i."expires_at" - i."sent_at", "expires_at" = NULL
FROM "millrace"."executions" e
WHERE e."id" = i."execution_id" AND e."status" = 'QUEUED' AND NOT i."taken" AND i."expires_at" IS NOT NULL;--> statement-breakpoint
UPDATE "millrace"."executions" e SET "pending_bytes" = signals."bytes"
FROM (SELECT "execution_id", sum(octet_length("content")) AS "bytes" FROM "millrace"."inbox" WHERE NOT "taken" GROUP BY 1) signals
WHERE e."id" = signals."execution_id" AND signals."bytes" > 1024;--> statement-breakpoint
-- A successor was given a copy of the signals that its origin had not taken.
UPDATE "millrace"."inbox" i SET "passed_on" = true
FROM "millrace"."executions" e
WHERE e."id" = i."execution_id" AND NOT i."taken"
	AND EXISTS (SELECT FROM "millrace"."inbox" copy WHERE copy."execution_id" = e."continued_as_id" AND copy."number" = i."number");--> statement-breakpoint
ALTER TABLE "millrace"."executions"
	ALTER COLUMN "forked_at_position" SET DEFAULT 0,
	ALTER COLUMN "forked_at_position" SET NOT NULL,
	ADD CONSTRAINT "executions_state" CHECK (case status
    when 'QUEUED' then ended_at is null and (owner is null or (slot_queue is null and awaits is null and not awaits_fork_copy))
    when 'RUNNING' then ended_at is null and owner is not null
    when 'WAITING' then ended_at is null and (owner is null or wake_at is null)
    else status = any('{SUCCESS,FAILURE,TIMED_OUT,CANCELLED,ABORTED}') and ended_at is not null and owner is null end),
	ADD CONSTRAINT "executions_queued_only" CHECK (status = 'QUEUED' or (slot_queue is null and awaits is null and not awaits_fork_copy)),
	ADD CONSTRAINT "executions_waiting_only" CHECK (status = 'WAITING' or wake_at is null),
	ADD CONSTRAINT "executions_flags" CHECK (case when ended_at is null then not needs_cleanup and (held is null or owner is null)
    when status = 'ABORTED' then not (needs_cleanup or wake_now) and held is null
    else not wake_now and (not cancel_requested or status = 'SUCCESS' and continued_as_id is not null) and held is null end),
	ADD CONSTRAINT "executions_root" CHECK ((parent_id is null) = (root_id is null));--> statement-breakpoint
CREATE INDEX "executions_by_workflow" ON "millrace"."executions" USING btree ("workflow_id","id");--> statement-breakpoint
CREATE INDEX "executions_by_status" ON "millrace"."executions" USING btree ((status || ''),"id") WHERE status <> 'SUCCESS';--> statement-breakpoint
CREATE INDEX "executions_by_change" ON "millrace"."executions" USING btree ("changed_at");--> statement-breakpoint
CREATE INDEX "executions_by_family" ON "millrace"."executions" USING btree ("family_id") WHERE family_id is not null;--> statement-breakpoint
CREATE UNIQUE INDEX "executions_by_key" ON "millrace"."executions" USING btree ("namespace","workflow_id","idempotency_key") WHERE idempotency_key is not null;--> statement-breakpoint
CREATE INDEX "executions_queued" ON "millrace"."executions" USING btree ("slot_queue","priority" DESC NULLS FIRST,"id") WHERE slot_queue is not null;--> statement-breakpoint
CREATE INDEX "executions_to_repair" ON "millrace"."executions" USING btree ("id") WHERE (status = 'ABORTED' and continued_as_id is null) or undo_status in ('FAILED', 'HELD');--> statement-breakpoint
ALTER TABLE "millrace"."waits" ADD COLUMN "names" text, ADD COLUMN "answer" text;--> statement-breakpoint
CREATE TABLE "millrace"."endings" (
	"execution_id" uuid PRIMARY KEY NOT NULL,
	"undo_id" uuid,
	"definition_id" integer NOT NULL,
	"owner" uuid,
	"due_at" double precision,
	"is_held" boolean DEFAULT false NOT NULL,
	"on_end_attempts" integer,
	"crash_count" smallint DEFAULT 0 NOT NULL
);--> statement-breakpoint
CREATE TABLE "millrace"."kept_signals" (
	"key_id" text NOT NULL,
	"id" uuid NOT NULL,
	"definition_id" integer NOT NULL,
	"name" text NOT NULL,
	"node_id" text,
	"content" text NOT NULL,
	"idempotency_key" text,
	"has_own_key" boolean DEFAULT false NOT NULL,
	"sent_at" double precision NOT NULL,
	"expires_at" double precision NOT NULL,
	"is_for_tree" boolean DEFAULT false NOT NULL,
	CONSTRAINT "kept_signals_key_id_id_pk" PRIMARY KEY("key_id","id")
);--> statement-breakpoint
CREATE TABLE "millrace"."keys" (
	"id" text PRIMARY KEY NOT NULL,
	"execution_id" uuid,
	"earlier_id" uuid
);--> statement-breakpoint
CREATE TABLE "millrace"."search_terms" (
	"term" text NOT NULL,
	"execution_id" uuid NOT NULL,
	CONSTRAINT "search_terms_term_execution_id_pk" PRIMARY KEY("term","execution_id")
);--> statement-breakpoint
CREATE TABLE "millrace"."undos" (
	"undo_id" uuid NOT NULL,
	"key" text NOT NULL,
	"position" bigint NOT NULL,
	"node" smallint NOT NULL,
	"revision" integer NOT NULL,
	"message_id" text NOT NULL,
	"correlation_id" text,
	"message" text,
	"result" text,
	"bytes" integer NOT NULL,
	"status" text DEFAULT 'PENDING' NOT NULL,
	"attempts" integer DEFAULT 0 NOT NULL,
	"retry_at" double precision,
	"error" text,
	CONSTRAINT "undos_key_undo_id_pk" PRIMARY KEY("key","undo_id")
);--> statement-breakpoint
CREATE INDEX "endings_due" ON "millrace"."endings" USING btree ("due_at") WHERE owner is null and due_at is not null;--> statement-breakpoint
CREATE INDEX "endings_by_undo" ON "millrace"."endings" USING btree ("undo_id") WHERE undo_id is not null;--> statement-breakpoint
CREATE INDEX "kept_signals_by_expiry" ON "millrace"."kept_signals" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "search_terms_by_execution" ON "millrace"."search_terms" USING btree ("execution_id");--> statement-breakpoint
CREATE INDEX "undos_in_order" ON "millrace"."undos" USING btree (coalesce(undo_id),"position","key");--> statement-breakpoint
CREATE INDEX "inbox_by_series" ON "millrace"."inbox" USING btree ("series_key") WHERE series_key is not null;--> statement-breakpoint
CREATE INDEX "executions_to_clean_up" ON "millrace"."executions" USING btree ("id") WHERE (cancel_requested or needs_cleanup or awaits_fork_copy or awaits <> 'time');--> statement-breakpoint
CREATE TABLE "millrace"."limit_keys" (
	"id" text PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"usage" text,
	"is_in_use" boolean DEFAULT false NOT NULL,
	"due_at" double precision
);--> statement-breakpoint
CREATE TABLE "millrace"."once_results" (
	"id" text PRIMARY KEY NOT NULL,
	"family_id" uuid NOT NULL,
	"result" text
);--> statement-breakpoint
CREATE TABLE "millrace"."permit_requests" (
	"execution_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"limit_id" text NOT NULL,
	"priority" integer NOT NULL,
	"node_id" text NOT NULL,
	"is_near" boolean DEFAULT false NOT NULL,
	"turn_at" double precision,
	CONSTRAINT "permit_requests_execution_id_id_pk" PRIMARY KEY("execution_id","id")
);--> statement-breakpoint
CREATE TABLE "millrace"."sent_signals" (
	"id" uuid PRIMARY KEY NOT NULL,
	"target" text NOT NULL,
	"request" text NOT NULL,
	"claimed_until" timestamp with time zone
);--> statement-breakpoint
CREATE INDEX "limit_keys_due" ON "millrace"."limit_keys" USING btree ("due_at") WHERE due_at is not null;--> statement-breakpoint
CREATE INDEX "once_results_by_family" ON "millrace"."once_results" USING btree ("family_id");--> statement-breakpoint
CREATE INDEX "permit_requests_in_order" ON "millrace"."permit_requests" USING btree ("limit_id","priority" DESC NULLS FIRST,"id");--> statement-breakpoint
CREATE INDEX "sent_signals_by_target" ON "millrace"."sent_signals" USING btree ("target","id");--> statement-breakpoint
CREATE UNIQUE INDEX "executions_debouncing" ON "millrace"."executions" USING btree ("debounce_id") WHERE debounce_id is not null and coalesce(awaits, slot_queue) is not null and not cancel_requested;--> statement-breakpoint
CREATE TABLE "millrace"."bulk_items" (
	"operation_id" uuid NOT NULL,
	"execution_id" uuid NOT NULL,
	"postponed" integer DEFAULT 0,
	"refusal" text,
	CONSTRAINT "bulk_items_execution_id_operation_id_pk" PRIMARY KEY("execution_id","operation_id")
);--> statement-breakpoint
CREATE TABLE "millrace"."bulk_operations" (
	"id" uuid PRIMARY KEY NOT NULL,
	"command" text NOT NULL,
	"options" text NOT NULL,
	"filter" text NOT NULL,
	"namespaces" text[] DEFAULT '{}' NOT NULL,
	"per_second" double precision,
	"sender" text,
	"total" integer,
	"done" integer DEFAULT 0 NOT NULL,
	"skipped" integer DEFAULT 0 NOT NULL,
	"refused" integer DEFAULT 0 NOT NULL,
	"owner" uuid,
	"due_at" double precision,
	"created_at" double precision NOT NULL,
	"ended_at" double precision
);--> statement-breakpoint
CREATE TABLE "millrace"."tree_signals" (
	"first_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"name" text NOT NULL,
	"content" text NOT NULL,
	"series_key" text,
	"sent_at" double precision NOT NULL,
	"taken_by" text,
	CONSTRAINT "tree_signals_first_id_id_pk" PRIMARY KEY("first_id","id")
);--> statement-breakpoint
CREATE INDEX "bulk_items_in_order" ON "millrace"."bulk_items" USING btree ("operation_id","postponed","execution_id");--> statement-breakpoint
CREATE INDEX "bulk_operations_due" ON "millrace"."bulk_operations" USING btree ("due_at") WHERE due_at is not null;--> statement-breakpoint
CREATE INDEX "tree_signals_by_taker" ON "millrace"."tree_signals" USING btree ("first_id",coalesce(taken_by, ''),"id");--> statement-breakpoint
CREATE INDEX "tree_signals_by_series" ON "millrace"."tree_signals" USING btree ("series_key") WHERE series_key is not null;--> statement-breakpoint
CREATE INDEX "executions_by_first" ON "millrace"."executions" USING btree ("first_id","id") WHERE first_id is not null;--> statement-breakpoint
CREATE INDEX "executions_to_check_pause" ON "millrace"."executions" USING btree ("id") WHERE (paused = 'UNCHECKED' or (paused is not null and ended_at is not null and status <> 'ABORTED' and continued_as_id is null));--> statement-breakpoint
CREATE INDEX "workflows_to_mark" ON "millrace"."workflows" USING btree ("unmarked_before") WHERE unmarked_before is not null;--> statement-breakpoint
CREATE INDEX "executions_due" ON "millrace"."executions" USING btree ((case when wake_now then '-infinity' else wake_at end)) WHERE (wake_now or wake_at is not null) and held is null and not (paused is not null and owner is null);--> statement-breakpoint
CREATE INDEX "executions_ready" ON "millrace"."executions" USING btree ("priority" DESC NULLS FIRST,"id") WHERE status = 'QUEUED' and owner is null and slot_queue is null and awaits is null and held is null and paused is null;--> statement-breakpoint
CREATE INDEX "executions_in_slots" ON "millrace"."executions" USING btree ("namespace","workflow_id","concurrency_key") WHERE (ended_at is null and slot_queue is null and awaits is null and parent_id is null and not (paused is not null and owner is null)) or (concurrency_key is not null and (slot_queue is null or inherits_slot) and awaits is null and (ended_at is null or (status = 'ABORTED' and continued_as_id is null)));--> statement-breakpoint
CREATE INDEX "executions_by_queue_timer" ON "millrace"."executions" USING btree ((case when paused is not null then null when awaits = 'time' then coalesce(start_at, created_at)
  when deadline_at is not null then greatest(deadline_at, grace_until) end)) WHERE ((status = 'QUEUED' and (deadline_at is not null or awaits is not null)) or held is not null);
