-- The table every has a column for each type of the server, and a row for each sample that it takes.
CREATE TABLE samples AS SELECT sample, id::int FROM unnest(SAMPLES) WITH ORDINALITY s(sample, id);
CREATE FUNCTION pg_temp.parse(sample text, INOUT parsed anyelement) LANGUAGE plpgsql AS $f$
BEGIN
	EXECUTE format('SELECT %L::%s', sample, format_type(pg_typeof(parsed), -1)) INTO parsed;
EXCEPTION WHEN OTHERS THEN
END $f$;
DO $do$ DECLARE scalars text; arrays text; BEGIN
	SELECT string_agg(format('pg_temp.parse(sample, NULL::pg_catalog.%1$I) AS %1$I', typname), ', '),
		string_agg(format('CASE WHEN %1$I IS NOT NULL AND %3$L NOT LIKE ''%%vector'' THEN ARRAY[%1$I, NULL] END AS %2$I', typname, '_' || typname, typname), ', ')
	INTO scalars, arrays FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
		AND typinput <> 'array_in'::regproc AND typarray <> 0 AND typname <> 'gtsvector';
	EXECUTE format('CREATE TABLE every AS SELECT *, %s FROM (SELECT id, %s FROM samples OFFSET 0) parsed', arrays, scalars);
END $do$;
UPDATE every SET "numeric" = NULL, _numeric = NULL WHERE "numeric" = 'infinity';
UPDATE every SET "interval" = NULL, _interval = NULL WHERE NOT isfinite("interval")
