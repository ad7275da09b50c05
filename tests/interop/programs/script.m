% Products, a Gram matrix, a solution through LAPACK, and a vector's product.
rand("seed", 1);
a = rand(200) + 200 * eye(200);
b = rand(200, 150);
printf("%.17g\n", (a * b)(:, 7), (b' * b)(:, 9), (a \ b)(:, 3), a * b(:, 1));
