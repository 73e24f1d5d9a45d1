-- The table every has a column for each type of the server, and a row for each of the SAMPLES.
CREATE TABLE every (id int); INSERT INTO every SELECT generate_series(1, cardinality(SAMPLES));
DO $do$ DECLARE t record; i int; BEGIN
	FOR t IN SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
			AND typinput <> 'array_in'::regproc AND typarray <> 0 AND typname <> 'gtsvector' LOOP
		EXECUTE format('ALTER TABLE every ADD %1$I pg_catalog.%1$I, ADD %2$I pg_catalog.%1$I[]', t.typname, '_' || t.typname);
		FOR i IN 1..cardinality(SAMPLES) LOOP
			BEGIN EXECUTE format('UPDATE every SET %I = %L WHERE id = %s', t.typname, (SAMPLES)[i], i); EXCEPTION WHEN OTHERS THEN END;
		END LOOP;
		EXECUTE format('UPDATE every SET %2$I = ARRAY[%1$I, NULL] WHERE %1$I IS NOT NULL AND %3$L NOT LIKE ''%%vector''', t.typname, '_' || t.typname, t.typname);
	END LOOP;
END $do$;
UPDATE every SET "numeric" = NULL, _numeric = NULL WHERE "numeric" = 'infinity';
UPDATE every SET "interval" = NULL, _interval = NULL WHERE NOT isfinite("interval")
