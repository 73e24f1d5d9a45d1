CREATE TABLE e2e_src(id integer primary key, name varchar(64), qty integer, price numeric(10,2), active smallint, note varchar(200));
INSERT INTO e2e_src VALUES (1, 'plain', 10, 1.5, 1, 'first'), (2, '张三', 20, 22, 0, NULL), (3, 'a,b"c', 30, 333.33, 1, ''),
(4, 'back\slash', 40, 4444.44, 0, '   padded   '), (5, '', 50, 0, 1, 'O''Brien'),
(6, 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-', 60, -99.99, 0, NULL)
