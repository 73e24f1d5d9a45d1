SET TimeZone = 'Asia/Kolkata';
CREATE TABLE t (a INT);
INSERT INTO t VALUES (1);
SELECT 1 a, 'x,y' "b c", NULL::INT n, '' e, 'q"z' q, 'it''s' ap, 'é中' u, 1.5::DOUBLE d, 0.25::FLOAT f,
	'nan'::DOUBLE nan, '-inf'::FLOAT inf, 1.50 de, 2::HUGEINT ** 0 p, 12345678901234567890123 h, 18446744073709551615::UBIGINT ub,
	255::UTINYINT ut, '\x00a'::BLOB bl, [1, NULL] l, [1, 2]::INT[2] ar, {'a': 'x', 'b': [DATE '2020-01-01']} st, MAP {'k': 1} m,
	'{"a": 1}'::JSON j, 'a'::ENUM('a') en, DATE '0001-01-01' dt, TIME '01:02:03.4' tm, TIMESTAMP 'infinity' ts,
	TIMESTAMPTZ '2024-06-01 12:00:00+00' tz, INTERVAL 90 MINUTE iv, '101'::BIT bt, '00000000-0000-0000-0000-000000000001'::UUID id
	UNION ALL BY NAME SELECT 22 a ORDER BY a;
