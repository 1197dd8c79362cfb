acl { tokens { agent = "a", replication = "${B}" } } # c
/* d */ watches = [{ "type": "key" }]
license = <<-E
 x
E
