CREATE TABLE "millrace"."schedules" (
	"namespace" text NOT NULL,
	"workflow_id" text NOT NULL,
	"name" text NOT NULL,
	"since" double precision NOT NULL,
	"last_execution_id" uuid,
	CONSTRAINT "schedules_namespace_workflow_id_name_pk" PRIMARY KEY("namespace","workflow_id","name")
);
--> statement-breakpoint
DROP INDEX "millrace"."executions_in_slots";--> statement-breakpoint
ALTER TABLE "millrace"."executions" ADD COLUMN "input_omitted" boolean;--> statement-breakpoint
-- The default marks the rows that exist, without rewriting them.
ALTER TABLE "millrace"."executions" ADD COLUMN "token_subject" text DEFAULT '""';--> statement-breakpoint
ALTER TABLE "millrace"."executions" ALTER COLUMN "token_subject" DROP DEFAULT;--> statement-breakpoint
ALTER TABLE "millrace"."executions" ADD COLUMN "deadline_at" double precision;--> statement-breakpoint
ALTER TABLE "millrace"."executions" ADD COLUMN "inherits_slot" boolean;--> statement-breakpoint
ALTER TABLE "millrace"."executions" ADD COLUMN "ancestor_ids" text;--> statement-breakpoint
ALTER TABLE "millrace"."inbox" ADD COLUMN "keep_ms" double precision;--> statement-breakpoint
ALTER TABLE "millrace"."inbox" ADD COLUMN "passed_on" boolean;--> statement-breakpoint
ALTER TABLE "millrace"."servers" ADD COLUMN "limits" text;--> statement-breakpoint
ALTER TABLE "millrace"."servers" ADD COLUMN "auto_resume" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "millrace"."servers" ADD COLUMN "keys" text;--> statement-breakpoint
ALTER TABLE "millrace"."settings" ADD COLUMN "server_limits" text;--> statement-breakpoint
CREATE INDEX "executions_queued_by_deadline" ON "millrace"."executions" USING btree ("deadline_at") WHERE status = 'QUEUED' and deadline_at is not null;--> statement-breakpoint
CREATE INDEX "executions_in_slots" ON "millrace"."executions" USING btree ("namespace","workflow_id","concurrency_key") WHERE (ended_at is null and queued_for is null and parent_id is null) or (concurrency_key is not null and (queued_for is null or inherits_slot)
  and (ended_at is null or (status = 'ABORTED' and continued_as is null)));--> statement-breakpoint
-- A restart gives up its aborted origin.
UPDATE "millrace"."executions" e SET "cancel_requested" = true
WHERE "status" = 'ABORTED' AND "continued_as" IS NULL
	AND EXISTS (SELECT FROM "millrace"."executions" restart WHERE restart."origin_id" = e."id");--> statement-breakpoint
-- Every escape is blanked out first, because PostgreSQL's JSON operators refuse NUL and lone surrogates.
UPDATE "millrace"."executions" e SET "deadline_at" = e."created_at" + d."deadline_ms"
FROM (
	SELECT "id", (regexp_replace("definition", '\\.', '_', 'g')::json ->> 'deadlineMs')::double precision AS "deadline_ms"
	FROM "millrace"."definitions") d
WHERE d."id" = e."definition_id" AND d."deadline_ms" IS NOT NULL AND e."ended_at" IS NULL;--> statement-breakpoint
-- A kept signal's time does not count while its execution is queued.
UPDATE "millrace"."inbox" i SET "keep_ms" = i."expires_at" - i."sent_at", "expires_at" = NULL
FROM "millrace"."executions" e
WHERE e."id" = i."execution_id" AND e."status" = 'QUEUED' AND NOT i."taken" AND i."expires_at" IS NOT NULL;--> statement-breakpoint
-- A successor was given a copy of the signals that its origin had not taken.
UPDATE "millrace"."inbox" i SET "passed_on" = true
FROM "millrace"."executions" e
WHERE e."id" = i."execution_id" AND NOT i."taken"
	AND EXISTS (SELECT FROM "millrace"."inbox" copy WHERE copy."execution_id" = e."continued_as" AND copy."number" = i."number");
