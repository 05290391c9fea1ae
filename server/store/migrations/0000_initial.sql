CREATE TABLE "millrace"."commands" (
	"id" uuid PRIMARY KEY NOT NULL,
	"command" text NOT NULL,
	"sender" text,
	"namespace" text,
	"execution_id" uuid,
	"details" text NOT NULL,
	"sent_at" double precision NOT NULL
);
--> statement-breakpoint
CREATE TABLE "millrace"."definitions" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "millrace"."definitions_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1),
	"namespace" text NOT NULL,
	"workflow_id" text NOT NULL,
	"version" text NOT NULL,
	"definition" text NOT NULL,
	"functions" text NOT NULL,
	"auto_resume" boolean NOT NULL,
	"schemas" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "millrace"."executions" (
	"id" uuid PRIMARY KEY NOT NULL,
	"definition_id" integer NOT NULL,
	"namespace" text NOT NULL,
	"workflow_id" text NOT NULL,
	"version" text NOT NULL,
	"status" text NOT NULL,
	"priority" integer NOT NULL,
	"input" text NOT NULL,
	"parsed_input" text,
	"metadata" text,
	"idempotency_key" text,
	"started_by" text,
	"error" text,
	"created_at" double precision NOT NULL,
	"ended_at" double precision,
	"changed_at" timestamp with time zone DEFAULT now() NOT NULL,
	"owner" uuid,
	"wake_at" double precision,
	"mail" integer DEFAULT 0 NOT NULL,
	"cancel_requested" boolean DEFAULT false NOT NULL,
	"unsettled" boolean DEFAULT false NOT NULL,
	"queued_for" text,
	"concurrency_key" text,
	"concurrency_limit" integer,
	"parent_id" uuid,
	"depth" smallint DEFAULT 0 NOT NULL,
	"origin_id" uuid,
	"continued_as" uuid,
	"first_id" uuid,
	"fork" text,
	"inherited" bigint,
	"epochs" text,
	"stalls" smallint DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE "millrace"."inbox" (
	"execution_id" uuid NOT NULL,
	"number" integer NOT NULL,
	"kind" text NOT NULL,
	"node" smallint,
	"subject" uuid,
	"content" text,
	"idempotency_key" text,
	"sent_at" double precision NOT NULL,
	"expires_at" double precision,
	"taken" boolean DEFAULT false NOT NULL,
	CONSTRAINT "inbox_execution_id_number_pk" PRIMARY KEY("execution_id","number")
);
--> statement-breakpoint
CREATE TABLE "millrace"."journal" (
	"execution_id" uuid NOT NULL,
	"position" bigint NOT NULL,
	"node" smallint NOT NULL,
	"head" text NOT NULL,
	"entries" text NOT NULL,
	CONSTRAINT "journal_execution_id_node_position_pk" PRIMARY KEY("execution_id","node","position")
);
--> statement-breakpoint
CREATE TABLE "millrace"."servers" (
	"id" uuid PRIMARY KEY NOT NULL,
	"host" text NOT NULL,
	"pid" integer NOT NULL,
	"lease_ms" integer NOT NULL,
	"renewed_at" timestamp with time zone DEFAULT now() NOT NULL,
	"commits" bigint DEFAULT 0 NOT NULL,
	"revision" integer DEFAULT 0 NOT NULL,
	"runs" integer[] DEFAULT '{}' NOT NULL
);
--> statement-breakpoint
CREATE TABLE "millrace"."settings" (
	"id" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"revision" integer DEFAULT 0 NOT NULL,
	"limits" text,
	"queued_at_most" integer DEFAULT 0 NOT NULL,
	"secret" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "millrace"."waits" (
	"execution_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"namespace" text NOT NULL,
	"workflow_id" text NOT NULL,
	"node" smallint NOT NULL,
	"node_id" text NOT NULL,
	"name" text NOT NULL,
	"decisions" text,
	"message" text NOT NULL,
	"since" double precision NOT NULL,
	"expires_at" double precision,
	"open" boolean DEFAULT true NOT NULL,
	"answered" boolean DEFAULT false NOT NULL,
	CONSTRAINT "waits_execution_id_node_id_pk" PRIMARY KEY("execution_id","node","id")
);
--> statement-breakpoint
CREATE TABLE "millrace"."workflows" (
	"namespace" text NOT NULL,
	"workflow_id" text NOT NULL,
	"definition_id" integer NOT NULL,
	"scheduled_through" double precision,
	CONSTRAINT "workflows_namespace_workflow_id_pk" PRIMARY KEY("namespace","workflow_id")
);
--> statement-breakpoint
ALTER TABLE "millrace"."workflows" ADD CONSTRAINT "workflows_definition_id_definitions_id_fk" FOREIGN KEY ("definition_id") REFERENCES "millrace"."definitions"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "commands_by_execution" ON "millrace"."commands" USING btree ("execution_id","id");--> statement-breakpoint
CREATE UNIQUE INDEX "definitions_by_version" ON "millrace"."definitions" USING btree ("namespace","workflow_id","version");--> statement-breakpoint
CREATE INDEX "executions_by_workflow" ON "millrace"."executions" USING btree ("workflow_id","id");--> statement-breakpoint
CREATE INDEX "executions_by_status" ON "millrace"."executions" USING btree ((status || ''),"id") WHERE status <> 'SUCCESS';--> statement-breakpoint
CREATE INDEX "executions_by_change" ON "millrace"."executions" USING btree ("changed_at");--> statement-breakpoint
CREATE INDEX "executions_by_parent" ON "millrace"."executions" USING btree ("parent_id","id") WHERE parent_id is not null;--> statement-breakpoint
CREATE INDEX "executions_by_origin" ON "millrace"."executions" USING btree ("origin_id") WHERE origin_id is not null;--> statement-breakpoint
CREATE UNIQUE INDEX "executions_by_key" ON "millrace"."executions" USING btree ("namespace","workflow_id","idempotency_key") WHERE idempotency_key is not null;--> statement-breakpoint
CREATE INDEX "executions_due" ON "millrace"."executions" USING btree ("wake_at") WHERE wake_at is not null;--> statement-breakpoint
CREATE INDEX "executions_ready" ON "millrace"."executions" USING btree ("priority" DESC NULLS FIRST,"id") WHERE status = 'QUEUED' and owner is null and queued_for is null;--> statement-breakpoint
CREATE INDEX "executions_queued" ON "millrace"."executions" USING btree ("queued_for","priority" DESC NULLS FIRST,"id") WHERE queued_for is not null;--> statement-breakpoint
CREATE INDEX "executions_in_slots" ON "millrace"."executions" USING btree ("namespace","workflow_id","concurrency_key") WHERE ended_at is null and queued_for is null and parent_id is null;--> statement-breakpoint
CREATE INDEX "executions_to_resume" ON "millrace"."executions" USING btree ("id") WHERE status = 'ABORTED' and continued_as is null;--> statement-breakpoint
CREATE INDEX "executions_to_tidy" ON "millrace"."executions" USING btree ("id") WHERE cancel_requested or unsettled or inherited is null;--> statement-breakpoint
CREATE INDEX "inbox_pending" ON "millrace"."inbox" USING btree ("execution_id","number") WHERE not taken;--> statement-breakpoint
CREATE INDEX "inbox_by_key" ON "millrace"."inbox" USING btree ("execution_id","idempotency_key") WHERE idempotency_key is not null;--> statement-breakpoint
CREATE INDEX "waits_open_by_node" ON "millrace"."waits" USING btree ("execution_id","node","id") WHERE open;--> statement-breakpoint
CREATE INDEX "waits_open" ON "millrace"."waits" USING btree ("id","execution_id") WHERE open;--> statement-breakpoint
-- PostgreSQL's own compression takes longer than writing a large payload as it is. LZ4 does not, where it is built in.
DO $$ BEGIN
	ALTER TABLE "millrace"."journal" ALTER "entries" SET COMPRESSION lz4;
	ALTER TABLE "millrace"."executions" ALTER "input" SET COMPRESSION lz4, ALTER "parsed_input" SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
	ALTER TABLE "millrace"."journal" ALTER "entries" SET STORAGE EXTERNAL;
	ALTER TABLE "millrace"."executions" ALTER "input" SET STORAGE EXTERNAL, ALTER "parsed_input" SET STORAGE EXTERNAL;
END $$;
