---
clean_purge: false
