CREATE SEQUENCE n; CREATE TABLE t(serial INT DEFAULT nextval('n') UNIQUE, id INT PRIMARY KEY, mail VARCHAR COLLATE nocase,
qty INT NOT NULL, most INT DEFAULT 10, twice INT AS (qty * 2), CHECK (qty <= most));
CREATE UNIQUE INDEX by_mail ON t(mail); INSERT INTO t(id, mail, qty) VALUES (1, 'old', 1)
