CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER REFERENCES users, amount REAL, status TEXT);

WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 60)
INSERT INTO users
SELECT n, 'user' || n, json_extract(
    '["Chile", "Egypt", "France", "Ghana", "India", "Japan", "Kenya", "Norway", "Peru", "Spain"]',
    '$[' || (n * n % 61 % 10) || ']'
) FROM counter;

WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 600)
INSERT INTO orders
SELECT n, 1 + n * 7 % 60, 5 + n * 37 % 200 / 4.0, CASE WHEN n % 7 = 0 THEN 'refunded' ELSE 'paid' END FROM counter;
