"""Active appearance models of the face and the lips (Cootes, Edwards and Taylor), and tracking with them."""
