version: 1
shop: mongodb://ann:s3cr#t@localhost:27017/shop?authSource=admin

# The password is in the environment.
crm: postgres://ann:${CRM_PASSWORD}@db.example/crm # read-only
warehouse: ${WAREHOUSE_URL}
notes: "sqlite:/home/ann/my notes: 2024.db"
beside: sqlite:data/local.db
