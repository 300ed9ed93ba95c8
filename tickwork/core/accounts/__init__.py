"""Who someone is: users, tokens, invitations and second factors."""
