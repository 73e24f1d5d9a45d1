CREATE TABLE addax_tbl("user" text, n numeric, ok boolean, at timestamptz, l int[]);
INSERT INTO addax_tbl VALUES ('a', 12345678901234567890123.1234567890123456789012, NULL, NULL, '{1,2}'), ('b', 'NaN', true, NULL, NULL), ('c', 0.10, false, NULL, NULL)
