(id integer, a real, b text, c blob, d numeric, e decimal(6,2), f boolean, g datetime, h, i, j json)
VALUES (1, 0.1, '007', x'61ff', 12.5, 1.25, 1, '2024-10-27 02:30:00.25', 5, 'text', '{"a":  1}'),
(2, 1e300, '', x'', 9007199254740993, NULL, 0, NULL, 6, NULL, NULL)
