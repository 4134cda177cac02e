-- A merge compresses every payload again, and records are read by revision, which skips other parts cheaply.
-- So parts wait until there are about 16 of a size, instead of 5.
ALTER TABLE records MODIFY SETTING merge_selector_base = 16;
